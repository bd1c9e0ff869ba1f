/* The stream stalls below its ceiling, or asks for too little at a time. */
#include "rules.h"

#define DEFAULT_COMBINED_BLOCKS 16

/* Short runs of misses in one pass over a file, with enough hits between to undo each ramp-up. */
static bool do_hits_undo_ramp_ups(const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    return n->blocks_hit >= n->blocks_read && n->forward_reads > n->reads / 2 &&
           mean_reads_ahead(inquiry, STALL_AFTER_DRAIN) < 2;
}

double claim_lookahead_collapsed(struct inquiry *inquiry)
{
    return claim_stalls(inquiry,
                        KIND(STALL_AMONG_HITS) |
                            (do_hits_undo_ramp_ups(inquiry) ? KIND(STALL_AFTER_DRAIN) : 0));
}

static uint64_t revisit_ns(const struct inquiry *inquiry)
{
    return excess(inquiry->symptoms->untimed_stall_ns, inquiry->n->foreign_stall_ns);
}

void describe_revisits(struct finding *finding, const struct inquiry *inquiry)
{
    if (revisit_ns(inquiry) > inquiry->n->stall_ns / 10)
        SAY(finding->evidence,
            "For %s, look-ahead stood at a block that it was itself still reading.",
            AS_TIME(revisit_ns(inquiry)));
}

void describe_lookahead_collapsed(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    struct stall_sums stalls = inquiry->symptoms->by_kind[STALL_AMONG_HITS];
    if (do_hits_undo_ramp_ups(inquiry)) {
        stalls.stalls += inquiry->symptoms->by_kind[STALL_AFTER_DRAIN].stalls;
        stalls.reads_ahead += inquiry->symptoms->by_kind[STALL_AFTER_DRAIN].reads_ahead;
    }
    SAY(finding->evidence,
        "%s of %s reads stalled between hits, with %s asked for ahead and no limit reached. The "
        "buffer hit ratio was %s.",
        AS_COUNT(stalls.stalls), AS_COUNT(n->reads),
        AS_LEVEL(ratio(stalls.reads_ahead, stalls.stalls)), AS_METRIC(BUFFER_HIT_RATIO));
    describe_revisits(finding, inquiry);

    if (revisit_ns(inquiry) > stalls.asleep_ns / 2) {
        SAY(finding->summary, "Look-ahead stops at blocks that it is itself still reading");
        SAY(finding->advice, "Give the stream each block once, or use PostgreSQL 19, which looks "
                             "past a read in progress.");
    } else {
        SAY(finding->summary, "Buffer hits between the misses keep look-ahead from growing");
        SAY(finding->advice, "Prewarm the relation (pg_prewarm), or use PostgreSQL 19, which keeps "
                             "the distance across hits.");
    }
    SAY(finding->advice, "effective_io_concurrency and io_workers will not help.");
}

static uint32_t commonest_bin(const struct histogram *histogram)
{
    uint32_t commonest = 0;
    for (uint32_t i = 1; i < histogram->bin_count; i++) {
        if (histogram->weights[i] > histogram->weights[commonest])
            commonest = i;
    }
    return histogram->first_bin + commonest;
}

static uint64_t drains_at_commonest_period(const struct histogram *periods)
{
    return histogram_weight(periods, commonest_bin(periods));
}

/* A drain that causes no stall goes unseen and doubles a period, so the commonest one is best. */
static double period_blocks_of(const struct histogram *periods)
{
    double period_ns = duration_percentile_ns(periods, 0.5);
    if (drains_at_commonest_period(periods) > histogram_sum(periods) / 4) {
        uint32_t bin = commonest_bin(periods);
        period_ns = (duration_bin_low_ns(bin) + duration_bin_low_ns(bin + 1)) / 2;
    }
    return floor(period_ns / NS_PER_US);
}

/* What costs little on fast storage is still a bug, and one that chance does not imitate. */
bool is_drain_periodic(const struct inquiry *inquiry, double cost_ns)
{
    const struct histogram *periods = &inquiry->tally->drain_periods;
    uint64_t drains = drains_at_commonest_period(periods);
    return cost_ns > 0 && drains >= LEAST_STALLS && drains > histogram_sum(periods) / 3 &&
           drains > inquiry->symptoms->foreign_stalls &&
           cost_ns >= LEAST_PLAIN_SHARE * inquiry->working_ns;
}

double claim_lookahead_drains(struct inquiry *inquiry)
{
    const struct symptoms *symptoms = inquiry->symptoms;
    uint64_t stalls = symptoms->by_kind[STALL_AFTER_DRAIN].stalls;
    /* Among many stalls at a ceiling, a few always look like a refill. */
    bool frequent =
        stalls >= LEAST_STALLS && stalls > symptoms->by_kind[STALL_AT_CEILING].stalls / 4;
    return frequent ? claim_stalls(inquiry, KIND(STALL_AFTER_DRAIN)) : 0;
}

void describe_lookahead_drains(struct finding *finding, const struct inquiry *inquiry)
{
    const struct stall_sums *stalls = &inquiry->symptoms->by_kind[STALL_AFTER_DRAIN];
    finding->period_blocks = period_blocks_of(&inquiry->tally->drain_periods);
    if (isnan(finding->period_blocks))
        SAY(finding->summary, "Look-ahead keeps draining");
    else
        SAY(finding->summary, "Look-ahead keeps draining, every %s blocks",
            AS_COUNT(finding->period_blocks));
    SAY(finding->evidence,
        "%s stalls in %s reads came as the stream ran empty or started again, with %s asked for "
        "ahead. They took %s of the active time.",
        AS_COUNT(stalls->stalls), AS_COUNT(inquiry->n->reads),
        AS_LEVEL(mean_reads_ahead(inquiry, STALL_AFTER_DRAIN)),
        AS_PERCENT(stalls->asleep_ns, inquiry->n->active_ns));
    SAY(finding->advice,
        "The stream yields, pauses or is reset. Prefer a plan with fewer and larger scans; on a "
        "patched build, resume looking ahead before the stream is empty. effective_io_concurrency "
        "and io_workers will not help.");
}

bool are_reads_split(const struct inquiry *inquiry)
{
    return (double)inquiry->symptoms->split_reads > inquiry->reads / 2;
}

double claim_uncombined(struct inquiry *inquiry)
{
    if (!are_reads_split(inquiry))
        return 0;
    double spared =
        ratio(inquiry->symptoms->split_reads, inquiry->reads) * (1 - 1.0 / DEFAULT_COMBINED_BLOCKS);
    return claim_stalls(inquiry, KIND(STALL_AT_CEILING)) + claim_submission(inquiry, spared);
}

void describe_uncombined(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    int limit = inquiry->tally->settings.io_combine_limit;
    SAY(finding->summary, "Adjacent blocks are read one by one");
    SAY(finding->evidence,
        "%s of %s reads began where the previous one ended, yet averaged %s. Submitting took %s of "
        "CPU.",
        AS_PERCENT(inquiry->symptoms->split_reads, inquiry->reads), AS_COUNT(n->reads),
        AS_BYTES(ratio(n->read_bytes, n->reads)), AS_TIME(n->submit_ns));
    if (limit > 0)
        SAY(finding->evidence, "io_combine_limit is %d, in blocks.", limit);
    if (limit > 0 && limit < DEFAULT_COMBINED_BLOCKS)
        SAY(finding->advice, "Raise io_combine_limit, and io_max_combine_limit (a restart), which "
                             "silently clamps it.");
    else
        SAY(finding->advice,
            "No setting keeps these reads small: the reader must ask for more at once.");
    SAY(finding->advice,
        "More effective_io_concurrency will not make reads larger, and will not help much.");
}
