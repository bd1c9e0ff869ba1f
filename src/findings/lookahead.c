/* The stream stalls below its ceiling, or asks for too little at a time. */
#include "rules.h"

#define DEFAULT_COMBINED_BLOCKS 16

/* The gaps between drains that must be multiples of a period. Each new stream breaks one. */
#define RHYTHM_SHARE 0.85

/* Short runs of misses in one pass over a file, with enough hits between to undo each ramp-up. */
static bool do_hits_undo_ramp_ups(const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    /* Each ramp-up starts with a stall after hits. Without those, the hits lie elsewhere. */
    const uint64_t most_stalls_in_ramp_up = 16;
    const struct stall_sums *stalls = inquiry->symptoms->by_kind;
    return n->blocks_hit >= n->blocks_read && n->forward_reads > n->reads / 2 &&
           stalls[STALL_AMONG_HITS].stalls * most_stalls_in_ramp_up >=
               stalls[STALL_AFTER_DRAIN].stalls &&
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

static uint64_t drains_at_multiples(const struct histogram *periods, uint32_t period_blocks)
{
    uint64_t drains = 0;
    uint32_t end = periods->first_bin + periods->bin_count;
    for (uint32_t blocks = period_blocks; blocks < end; blocks += period_blocks)
        drains += histogram_weight(periods, blocks);
    return drains;
}

/* A drain that causes no stall goes unseen, so on fast storage the gaps are multiples. */
struct drain_rhythm drain_rhythm_of(const struct tally *tally)
{
    const struct histogram *periods = &tally->drain_periods;
    uint64_t all = histogram_sum(periods);
    struct drain_rhythm commonest = {0};
    for (uint32_t blocks = periods->first_bin + periods->bin_count; all && blocks > 0; blocks--) {
        uint64_t drains = drains_at_multiples(periods, blocks);
        if (blocks > 2 && (double)drains >= RHYTHM_SHARE * (double)all)
            return (struct drain_rhythm){drains, blocks};
        if (histogram_weight(periods, blocks) > commonest.drains)
            commonest = (struct drain_rhythm){histogram_weight(periods, blocks), blocks};
    }
    return commonest.drains > all / 4 ? commonest : (struct drain_rhythm){0};
}

static double median_period_blocks(const struct histogram *periods)
{
    uint64_t drains = histogram_sum(periods), shorter = 0;
    for (uint32_t i = 0; i < periods->bin_count; i++) {
        shorter += periods->weights[i];
        if (2 * shorter > drains)
            return periods->first_bin + i;
    }
    return NAN;
}

/* What costs little on fast storage is still a bug, and one that chance does not imitate. */
bool is_drain_periodic(const struct inquiry *inquiry, double cost_ns)
{
    if (cost_ns <= LEAST_PLAIN_SHARE * inquiry->working_ns)
        return false;
    uint64_t drains = drain_rhythm_of(inquiry->tally).drains;
    return drains >= LEAST_STALLS && drains > inquiry->symptoms->foreign_stalls;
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
    struct drain_rhythm rhythm = drain_rhythm_of(inquiry->tally);
    finding->period_blocks = rhythm.drains > 0
                                 ? rhythm.period_blocks
                                 : median_period_blocks(&inquiry->tally->drain_periods);
    if (isnan(finding->period_blocks))
        SAY(finding->summary, "Look-ahead keeps draining");
    else
        SAY(finding->summary, "Look-ahead keeps draining, %severy %.0f blocks",
            rhythm.drains > 0 ? "" : "about ", finding->period_blocks);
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
