/* The inside of a binary, for this folder only. */
#pragma once

#include "postgres.h"

#include <gelf.h>

struct binary {
    int fd;
    Elf *elf;
    GElf_Ehdr header;
};

/* NULL if the section is absent, or larger than any real server's. header may be NULL. */
Elf_Data *binary_section(struct binary *binary, const char *name, GElf_Shdr *header);

/* 0 unless the address is in code. */
uint64_t binary_code_offset(struct binary *binary, uint64_t address);

/* Sets version, major_version and build_id. */
void binary_identify(struct binary *binary, struct server_record *record);

/* Sets the layout and backend_types from the table for the major version. */
void layout_from_table(struct layout *layout, struct server_record *record);

/* Overrides what the binary has DWARF for. Returns whether that is all of it. */
bool layout_from_dwarf(struct binary *binary, struct layout *layout, struct server_record *record);

/* The name in pg_stat_activity for an enumerator such as B_BACKEND. */
void name_backend_type(struct server_record *record, uint64_t type, const char *enumerator);
