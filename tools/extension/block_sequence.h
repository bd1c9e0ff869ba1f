/* Which blocks a scan asks for, and in what order. */
#pragma once

#include "postgres.h"

#include "storage/block.h"

/* The fields are stream_scan's arguments; see stream_scan.sql. */
struct block_pattern {
    const char *order;
    uint32 blocks;
    uint32 stride;
    uint32 seed;
    uint32 revisits;
    uint32 revisit_window;
};

struct block_sequence {
    BlockNumber *blocks; /* in the current memory context */
    uint64 length;
};

struct block_sequence block_sequence_make(const struct block_pattern *pattern,
                                          BlockNumber table_blocks);
