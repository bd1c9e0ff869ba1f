/* What the targets share. tests/test_fuzz.py makes their seeds and runs them. */
#pragma once

#include "base.h"

#include <assert.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes);

/* The input up to its first zero, in a block so tight that ASan sees any read past the end. */
static inline char *text_of(const uint8_t *data, size_t bytes)
{
    return xformat("%.*s", (int)bytes, (const char *)data);
}

static inline void append(int fd, const void *data, size_t bytes)
{
    ssize_t written = write(fd, data, bytes);
    assert(written == (ssize_t)bytes);
}

static inline int file_of(const void *data, size_t bytes)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    append(fd, data, bytes);
    return fd;
}
