/*
 * What the rules share, and a map of this folder:
 *
 *   findings.c  the table of rules, the order in which they claim lost time, and the gates
 *   access.c    who reads, and whether ahead of time: other backends, direction, read calls, writes
 *   supply.c    stalls at a ceiling: the I/O workers, storage or a limit
 *   lookahead.c stalls below it, and reads that are too small
 *   cache.c     reads that the page cache serves
 *   verdicts.c  healthy, and insufficient-data
 *   budget.c    where the active time went
 */
#pragma once

#include "display.h"
#include "findings.h"

#include <math.h>

/* One tally under diagnosis. Times are doubles, in nanoseconds. */
struct inquiry {
    const struct snapshot *snapshot;
    const struct tally *tally;
    const struct counters *n;
    const struct symptoms *symptoms;
    const struct server_record *server; /* NULL if it is not PostgreSQL, or made no reads */
    double reads;                       /* those whose records were seen */
    double working_ns;                  /* active, less the wait for a CPU on a busy machine */

    /* Lost time that no rule has claimed yet. */
    double stall_ns[STALL_KINDS];
    double submit_ns;
};

/* The share of the working time that a cause must explain. */
#define LEAST_SHARE 0.10
#define LEAST_PLAIN_SHARE 0.02

/* Fewer stalls can be one hiccup of the disk, or the single ramp-up and drain of every stream. */
#define LEAST_STALLS 20

/* Rare stalls are mostly the luck of a shared disk, up to this share. */
#define MOST_UNEXPLAINED_SHARE 0.4

#define KIND(kind) (1U << (kind))
#define STREAM_STALLS (KIND(STALL_AT_CEILING) | KIND(STALL_AMONG_HITS) | KIND(STALL_AFTER_DRAIN))

/* Each returns the time that it took, which no later rule can have. */
double claim_stalls(struct inquiry *inquiry, unsigned kinds);
double claim_submission(struct inquiry *inquiry, double share);

/* 0 when the divisor is. */
static inline double ratio(double dividend, double divisor)
{
    return divisor > 0 ? dividend / divisor : 0;
}

static inline double mean_reads_ahead(const struct inquiry *inquiry, enum stall_kind kind)
{
    const struct stall_sums *sums = &inquiry->symptoms->by_kind[kind];
    return ratio(sums->reads_ahead, sums->stalls);
}

static inline bool uses_method(const struct inquiry *inquiry, enum io_method method)
{
    return inquiry->server && inquiry->server->settings.io_method == (__s32)method;
}

/* Appends a sentence to one of a finding's texts. */
#define SAY(array, ...) say(array, sizeof(array), __VA_ARGS__)
void say(char *text, size_t capacity, const char *format, ...) PRINTF_LIKE(3);

#define AS_COUNT(value) display_value(round((double)(value)), UNIT_COUNT).text
#define AS_BYTES(value) display_value((double)(value), UNIT_BYTES).text
#define AS_LEVEL(value) display_value(value, UNIT_LEVEL).text
#define AS_PERCENT(part, whole) display_value(fmin(ratio(part, whole), 1), UNIT_RATIO).text
#define AS_TIME(ns) display_value((double)(ns) / NS_PER_US, UNIT_MICROSECONDS).text
#define AS_METRIC(id) display_metric(METRIC_##id, inquiry->tally).text

/* A rule claims the time that it explains, or none. Only if it is reported is it described. */
#define DECLARE_RULE(name)                                                                         \
    double claim_##name(struct inquiry *inquiry);                                                  \
    void describe_##name(struct finding *finding, const struct inquiry *inquiry)

DECLARE_RULE(foreign_wait);
DECLARE_RULE(backward_scan);
DECLARE_RULE(no_prefetch);
DECLARE_RULE(write_bound);
DECLARE_RULE(workers_saturated);
DECLARE_RULE(device_bound);
DECLARE_RULE(limit_bound);
DECLARE_RULE(lookahead_collapsed);
DECLARE_RULE(lookahead_drains);
DECLARE_RULE(uncombined);
DECLARE_RULE(worker_handoff);
DECLARE_RULE(copy_bound);
DECLARE_RULE(os_cache);

/* Whether a finding is so plain that it is reported below LEAST_SHARE. */
bool is_drain_periodic(const struct inquiry *inquiry, double cost_ns);
bool is_handoff_needless(const struct inquiry *inquiry, double cost_ns);
bool is_copying_notable(const struct inquiry *inquiry, double cost_ns);

bool are_reads_split(const struct inquiry *inquiry);
/* Adds to the evidence if the stream often met blocks that it was still reading. */
void describe_revisits(struct finding *finding, const struct inquiry *inquiry);

/* Fills in the finding and returns true if no rule may be applied. */
bool withhold_diagnosis(struct finding *finding, const struct inquiry *inquiry);
/* For when no rule is reported. */
void describe_no_cause(struct finding *finding, const struct inquiry *inquiry);
