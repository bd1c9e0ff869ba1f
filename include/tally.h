/* Everything counted for one row over one span of time. Metrics and findings derive from it. */
#pragma once

#include "histogram.h"
#include "record.h"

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
};

struct tally {
    struct counters n;
    struct histogram depth_ns; /* by depth, from 1 up; see tally_ns_at_depth() */
    struct histogram stalls;   /* by duration_bin() */
    struct histogram latencies;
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
