/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Takes a file's name apart. It calls no helper, so that it can be fuzzed outside the kernel. */
#pragma once

#define NAME_BYTES 32

struct name_scan {
    char name[NAME_BYTES];
    __u32 number;
    __u8 digits;
    __u8 temporary;
    __u8 stop; /* the character that ended the number */
};

/* A relation's file is [tBACKEND_]NUMBER[_FORK][.SEGMENT]. */
static long scan_name_step(__u32 at, struct name_scan *scan)
{
    __u8 character = scan->name[at & (NAME_BYTES - 1)];
    if (character >= '0' && character <= '9') {
        scan->number = scan->number * 10 + (character - '0');
        scan->digits = 1;
    } else if (at == 0 && character == 't') {
        scan->temporary = 1;
    } else if (character == '_' && scan->temporary == 1) {
        scan->temporary = 2;
        scan->number = 0;
    } else {
        scan->stop = character;
        return 1;
    }
    return 0;
}
