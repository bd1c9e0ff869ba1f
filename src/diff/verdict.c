/* Whether prefetching got worse. docs/diff.md gives the rule in words. */
#include "diff.h"
#include "display.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define LEAST_BLOCKS 200
#define LEAST_STALLS 50
#define LEAST_STALL_SHARE 0.10
#define SHALLOWER 0.6

static const enum metric_id grounds[] = {
    METRIC_READ_BYTES, METRIC_STALLS,    METRIC_STALL_MS,
    METRIC_ACTIVE_MS,  METRIC_DEPTH_AVG, METRIC_PREFETCH_HIT_RATIO,
};

static PRINTF_LIKE(2) struct verdict verdict_of(enum outcome outcome, const char *format, ...)
{
    struct verdict verdict = {.outcome = outcome};
    va_list values;
    va_start(values, format);
    vsnprintf(verdict.reason, sizeof(verdict.reason), format, values);
    va_end(values);
    return verdict;
}

static struct verdict check_grounds(const struct run *run, const char *side)
{
    if (run->lost_events > 0)
        return verdict_of(OUTCOME_UNKNOWN, "the %s capture lost %" PRIu64 " events", side,
                          run->lost_events);
    if (run->blocks < LEAST_BLOCKS)
        return verdict_of(OUTCOME_UNKNOWN, "the %s capture read %d blocks, and a verdict needs %d",
                          side, (int)run->blocks, LEAST_BLOCKS);
    for (size_t i = 0; i < LENGTH_OF(grounds); i++) {
        const struct metric *metric = &metrics[grounds[i]];
        const char *reason = metric_unknown_reason(metric, &run->total);
        if (reason)
            return verdict_of(OUTCOME_UNKNOWN, "%s is unknown in the %s capture: %s", metric->name,
                              side, reason);
    }
    return (struct verdict){.outcome = OUTCOME_NO_REGRESSION};
}

struct verdict judge(const struct run runs[SIDES])
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct verdict verdict = check_grounds(&runs[side], side_names[side]);
        if (verdict.outcome == OUTCOME_UNKNOWN)
            return verdict;
    }
    const struct tally *before = &runs[BEFORE].total, *after = &runs[AFTER].total;
    if (after->n.stalls < LEAST_STALLS ||
        (double)after->n.stall_ns < LEAST_STALL_SHARE * (double)after->n.active_ns)
        return verdict_of(OUTCOME_NO_REGRESSION, "the after capture hardly stalls");
    if (metric_of(METRIC_DEPTH_AT_STALL_AVG, after) > SHALLOWER * before->depth_max)
        return verdict_of(OUTCOME_NO_REGRESSION, "stalls come at no lower a depth than before");
    return verdict_of(OUTCOME_REGRESSION, "stalls come at a lower depth than before");
}
