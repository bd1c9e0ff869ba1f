/* Writes records to a file. docs/capture-format.md describes it; source.h reads it. */
#pragma once

#include "base.h"
#include "record.h"

#define CAPTURE_VERSION 1
#define CAPTURE_FRAME_BYTES (1U << 20) /* the most that the records in a frame may take */

/* A skippable frame, so that the whole file is valid zstd. */
struct capture_header {
    uint32_t zstd_magic;
    uint32_t bytes_to_follow;
    char magic[8];
    uint32_t version;
    uint32_t unused;
};

#define CAPTURE_HEADER                                                                             \
    {                                                                                              \
        0x184d2a50, sizeof(struct capture_header) - 8, "PGIOTOP", CAPTURE_VERSION, 0               \
    }

struct capture_writer;

/* The file keeps what it holds until the first frame is written. NULL after saying why. */
struct capture_writer *capture_writer_open(const char *path);

void capture_write(struct capture_writer *writer, const struct record *record);

/* False once nothing more can be written. */
bool capture_writer_is_healthy(const struct capture_writer *writer);

/* Accepts NULL. Returns 0, or -1 if any write failed. */
int capture_writer_close(struct capture_writer *writer);
