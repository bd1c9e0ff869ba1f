/* The one table of scalar metrics, from which every screen, export and report derives. */
#pragma once

#include "tally.h"

enum metric_unit {
    UNIT_COUNT,
    UNIT_BYTES,
    UNIT_RATIO, /* 0 to 1 */
    UNIT_LEVEL, /* an average number of reads or blocks */
    UNIT_MILLISECONDS,
    UNIT_MICROSECONDS,
};

enum metric_id {
    METRIC_READS,
    METRIC_READ_BYTES,
    METRIC_ASYNC_READS,
    METRIC_SYNC_READS,
    METRIC_BLOCKS_READ,
    METRIC_BLOCKS_HIT,
    METRIC_BUFFER_HIT_RATIO,
    METRIC_OS_CACHE_HIT_RATIO,
    METRIC_PREFETCH_HIT_RATIO,
    METRIC_ACTIVE_MS,
    METRIC_DEPTH_AVG,
    METRIC_DEPTH_MAX,
    METRIC_DEPTH_AT_STALL_AVG,
    METRIC_DEVICE_DEPTH_AVG,
    METRIC_DEVICE_READS,
    METRIC_DEVICE_BYTES,
    METRIC_DEVICE_MERGES,
    METRIC_LOOKAHEAD_AVG,
    METRIC_BLOCKS_UNUSED,
    METRIC_STALLS,
    METRIC_STALL_MS,
    METRIC_STALL_P50_US,
    METRIC_STALL_P99_US,
    METRIC_SUBMIT_MS,
    METRIC_WORKER_QUEUE_MS,
    METRIC_LATENCY_P50_US,
    METRIC_LATENCY_P99_US,
    METRIC_FORWARD_RATIO,
    METRIC_BACKWARD_RATIO,
    METRIC_COUNT,
};

struct metric {
    const char *name;
    const char *title; /* for a narrow column */
    const char *help;
    double (*compute)(const struct tally *tally);
    const char *undefined_when; /* why compute() can return NAN */
    enum metric_unit unit;
    uint32_t spoiled_by; /* enum gap */
    bool adds_up;        /* across rows and intervals */
    bool survives_loss;  /* exact by backend even after lost events */
};

extern const struct metric metrics[METRIC_COUNT];

/* `calls`, which only statements have. */
extern const struct metric calls_metric;

/* NAN when unknown. */
double metric_value(const struct metric *metric, const struct tally *tally);

static inline double metric_of(enum metric_id id, const struct tally *tally)
{
    return metric_value(&metrics[id], tally);
}

/* NULL when the value is known. */
const char *metric_unknown_reason(const struct metric *metric, const struct tally *tally);

/* The reason for the lowest gap in the set; NULL for none. */
const char *gap_reason(uint32_t gaps);
