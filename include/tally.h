/* Everything counted for one row over one span of time. Metrics and findings derive from it. */
#pragma once

#include "histogram.h"
#include "record.h"

/* What a stall on one of the backend's own reads looked like. Each has the first kind that fits. */
enum stall_kind {
    STALL_CACHED,      /* the page cache had the data */
    STALL_BACKWARD,    /* the read came just before the previous one in its file */
    STALL_OVERFLOW,    /* the I/O workers' queue was full, so the backend made the read call */
    STALL_UNASKED,     /* nobody had asked for the block ahead of time */
    STALL_AT_CEILING,  /* the stream was as far ahead as it may go */
    STALL_AMONG_HITS,  /* it was one or two reads ahead, with buffer hits between the stalls */
    STALL_AFTER_DRAIN, /* it had stopped looking ahead, or was starting again */
    STALL_KINDS,
};

enum ceiling {
    CEILING_CONCURRENCY,
    CEILING_MAINTENANCE,
    CEILING_HANDLES,
    CEILING_PINS,
    CEILING_RING,
    CEILING_UNNAMED,
    CEILINGS,
};

struct stall_sums {
    uint64_t stalls;
    uint64_t asleep_ns;
    uint64_t reads_ahead; /* submitted and not yet used, the awaited one included */
};

/* The evidence that only findings use; see src/model/symptoms.c. Relations have none. */
struct symptoms {
    struct stall_sums by_kind[STALL_KINDS];
    uint64_t stalls_at[CEILINGS];
    uint64_t foreign_stalls;
    uint64_t untimed_stall_ns; /* outside EXPLAIN's I/O timing */
    uint64_t split_reads;      /* small, and adjacent to the end of the previous read */
    uint64_t reversed_reads;   /* asynchronous, and adjacent to its start */
    uint64_t service_ns;       /* of asynchronous reads, without their wait for a worker */
    uint64_t gauged_reads;     /* those that needed storage, whose low-depth latency was known */
    uint64_t low_depth_ns;     /* that latency, summed over them */
    uint64_t slowed_reads;     /* those that took several times as long */
    uint64_t full_pool_ns;     /* the part of worker_queue_ns spent behind other reads */
};

/* Only uint64_t fields that add up across rows and intervals: tally_add() relies on it. */
struct counters {
    uint64_t reads;
    uint64_t read_bytes;
    uint64_t async_reads;
    uint64_t sync_reads;
    uint64_t ahead_reads; /* asynchronous or announced */
    uint64_t late_reads;  /* asked for ahead and still waited for */
    uint64_t forward_reads;
    uint64_t backward_reads;
    uint64_t buffered_reads; /* completed, and not direct */
    uint64_t os_cache_hits;
    uint64_t blocks_hit;
    uint64_t blocks_read;
    uint64_t blocks_written;
    uint64_t calls;

    uint64_t active_ns;
    uint64_t depth_area_ns; /* depth integrated over time */
    uint64_t stalls;
    uint64_t stall_depth_sum;
    uint64_t stall_ns;
    uint64_t foreign_stall_ns; /* the part of stall_ns spent on other processes' reads */
    uint64_t submit_ns;
    uint64_t worker_queue_ns;
    uint64_t runqueue_ns;
    uint64_t write_wait_ns;
    uint64_t vacuum_delay_ns;
    uint64_t other_wait_ns;

    uint64_t device_reads;
    uint64_t device_bytes;
    uint64_t device_merges;
    uint64_t device_area_ns;

    uint64_t lookahead_sum;
    uint64_t lookahead_samples;
    uint64_t blocks_unused;

    uint64_t served_reads; /* by an I/O worker, for anyone */
    uint64_t serving_ns;

    struct symptoms symptoms;
};

struct tally {
    struct counters n;
    struct histogram depth_ns; /* by depth, from 1 up; see tally_ns_at_depth() */
    struct histogram stalls;   /* by duration_bin() */
    struct histogram latencies;
    struct histogram drain_periods; /* by the blocks from one drain of a stream to the next */
    uint32_t depth_max;
    uint32_t gaps;              /* enum gap */
    uint32_t foreign_owner_pid; /* of the latest foreign stall that could be named, or 0 */
    /* Those in force at the latest read; meaningful only when there are reads. */
    struct session_settings settings;
    uint8_t server;
};

void tally_add(struct tally *into, const struct tally *from);
void tally_clear(struct tally *tally);
void tally_free(struct tally *tally);

/* Whether anything happened: time active, a block used, a read made or served. */
bool tally_is_active(const struct tally *tally);

/* Over depths 0 to depth_max this sums to the active time. */
uint64_t tally_ns_at_depth(const struct tally *tally, uint32_t depth);
