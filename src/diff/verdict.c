/*
 * Whether prefetching got worse. A slower disk or a busy machine adds stalls too, but at the
 * stream's full depth; so stalls count only together with a sign that less was asked for ahead.
 */
#include "diff.h"
#include "display.h"
#include "fields.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

#define LEAST_BLOCKS 200
#define LEAST_STALLS 50
#define LEAST_STALLS_PER_READ 0.03
#define FAR_FEWER_STALLS 0.5
#define FAR_MORE_STALLS 3
#define SHALLOWER 0.75
#define FAR_SHALLOWER 0.5
#define AHEAD_SHARE_DROP 0.25
#define LEAST_PERIODIC_DRAINS 8
#define FAR_MORE_DRAINS 4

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

static double stalls_per_block(const struct run *run)
{
    return run_figure(run, &metrics[METRIC_STALLS]);
}

/* A few stalls come with every stream's start, and their depth says nothing about the rest. */
static bool stalls_often(const struct run *run)
{
    const struct counters *counters = &run->total.n;
    return counters->stalls >= LEAST_STALLS &&
           (double)counters->stalls >= LEAST_STALLS_PER_READ * (double)counters->reads;
}

static bool stalls_far_more(const struct run runs[SIDES])
{
    return stalls_per_block(&runs[AFTER]) >= FAR_MORE_STALLS * stalls_per_block(&runs[BEFORE]);
}

static double stall_depth(const struct run *run)
{
    return metric_of(METRIC_DEPTH_AT_STALL_AVG, &run->total);
}

static double ahead_share(const struct run *run)
{
    return (double)run->total.n.ahead_reads / (double)run->total.n.reads;
}

static bool fewer_are_asked_ahead(const struct run runs[SIDES])
{
    return ahead_share(&runs[AFTER]) <= ahead_share(&runs[BEFORE]) - AHEAD_SHARE_DROP;
}

/* Chance does not drain a stream at a fixed period, so a few such stalls are enough. */
static bool drains_began(const struct run runs[SIDES])
{
    if (drain_rhythm_of(&runs[BEFORE].total).drains >= LEAST_PERIODIC_DRAINS ||
        (stalls_often(&runs[BEFORE]) && stall_depth(&runs[AFTER]) > stall_depth(&runs[BEFORE])))
        return false;
    /* Every stream drains once, at its end, and equal scans in a row do so at a fixed period. */
    double before = (double)histogram_sum(&runs[BEFORE].total.drain_periods) + 1;
    double after = (double)drain_rhythm_of(&runs[AFTER].total).drains;
    return after >= LEAST_PERIODIC_DRAINS &&
           after / runs[AFTER].blocks >= FAR_MORE_DRAINS * before / runs[BEFORE].blocks;
}

/* Where in its batch a stream stalls, and how often, is then up to the machine. */
static bool drain_alike(const struct run runs[SIDES])
{
    struct drain_rhythm before = drain_rhythm_of(&runs[BEFORE].total);
    struct drain_rhythm after = drain_rhythm_of(&runs[AFTER].total);
    return MIN(before.drains, after.drains) >= LEAST_PERIODIC_DRAINS &&
           before.period_blocks == after.period_blocks;
}

static bool look_ahead_broke(const struct run runs[SIDES])
{
    static const char *const ids[] = {"lookahead-drains", "lookahead-collapsed"};
    for (size_t i = 0; i < LENGTH_OF(ids); i++) {
        if (findings_include(&runs[AFTER].findings, ids[i]) &&
            !findings_include(&runs[BEFORE].findings, ids[i]))
            return stalls_far_more(runs) && !drain_alike(runs);
    }
    return false;
}

static bool stalls_are_shallower(const struct run runs[SIDES])
{
    if (!stalls_often(&runs[AFTER]) || drain_alike(runs))
        return false;
    if (stalls_often(&runs[BEFORE]))
        return stall_depth(&runs[AFTER]) <= SHALLOWER * stall_depth(&runs[BEFORE]);
    return stalls_far_more(runs) &&
           stall_depth(&runs[AFTER]) <= FAR_SHALLOWER * runs[BEFORE].total.depth_max;
}

/* A stream that stalls has gone as deep as it can. */
static bool ceiling_is_lower(const struct run runs[SIDES])
{
    return stalls_far_more(runs) &&
           runs[AFTER].total.depth_max <= SHALLOWER * runs[BEFORE].total.depth_max;
}

static const struct {
    bool (*holds)(const struct run runs[SIDES]);
    uint64_t least_stalls;
    const char *words;
} signs[] = {
    {fewer_are_asked_ahead, LEAST_STALLS, "fewer reads are asked for ahead of time"},
    {drains_began, LEAST_PERIODIC_DRAINS, "look-ahead now drains at a fixed period"},
    {look_ahead_broke, LEAST_STALLS, "there are more stalls, and look-ahead drains or collapses"},
    {ceiling_is_lower, LEAST_STALLS, "there are more stalls, and the old depth is never reached"},
    {stalls_are_shallower, LEAST_STALLS, "stalls come with fewer reads in flight"},
};

static struct verdict verdict_with_figures(enum outcome outcome, const char *words,
                                           const struct run runs[SIDES])
{
    const struct tally *before = &runs[BEFORE].total, *after = &runs[AFTER].total;
    return verdict_of(
        outcome,
        "%s (stalls per 1000 blocks %s -> %s, prefetch hits %s -> %s, depth at stall %s -> %s)",
        words, display_value(1000 * stalls_per_block(&runs[BEFORE]), UNIT_LEVEL).text,
        display_value(1000 * stalls_per_block(&runs[AFTER]), UNIT_LEVEL).text,
        display_metric(METRIC_PREFETCH_HIT_RATIO, before).text,
        display_metric(METRIC_PREFETCH_HIT_RATIO, after).text,
        display_metric(METRIC_DEPTH_AT_STALL_AVG, before).text,
        display_metric(METRIC_DEPTH_AT_STALL_AVG, after).text);
}

struct verdict judge(const struct run runs[SIDES])
{
    for (enum side side = BEFORE; side < SIDES; side++) {
        struct verdict verdict = check_grounds(&runs[side], side_names[side]);
        if (verdict.outcome == OUTCOME_UNKNOWN)
            return verdict;
    }

    if (stalls_per_block(&runs[AFTER]) < FAR_FEWER_STALLS * stalls_per_block(&runs[BEFORE]))
        return verdict_with_figures(OUTCOME_NO_REGRESSION, "there are far fewer stalls", runs);
    uint64_t stalls = runs[AFTER].total.n.stalls;
    for (size_t i = 0; i < LENGTH_OF(signs); i++) {
        if (stalls >= signs[i].least_stalls && signs[i].holds(runs))
            return verdict_with_figures(OUTCOME_REGRESSION, signs[i].words, runs);
    }
    return verdict_with_figures(
        OUTCOME_NO_REGRESSION,
        stalls < LEAST_STALLS ? "stalls are rare" : "as much is asked for ahead as before", runs);
}
