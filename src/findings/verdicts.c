/* The two findings that name no cause. */
#include "rules.h"

#define LEAST_READS 200

/* A slow disk cannot do LEAST_READS in a live interval, but leaves no doubt either. */
#define LEAST_SLOW_READS 50
#define LEAST_SLOW_NS (500 * NS_PER_MS)

/* With few reads, this much other work shows that the time is not going to them. */
#define LEAST_OTHER_WORK_NS (100 * NS_PER_MS)
#define LEAST_HITS 1000

#define MOST_LOST_SHARE 0.05

static const enum metric_id grounds[] = {METRIC_READS, METRIC_STALL_MS, METRIC_ACTIVE_MS};

static double read_time_ns(const struct inquiry *inquiry)
{
    return (double)inquiry->n->stall_ns + (double)inquiry->n->submit_ns;
}

static void describe_healthy(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    finding->id = "healthy";
    finding->cost_ms = 0;
    bool prefetches =
        inquiry->reads >= LEAST_READS && metric_of(METRIC_PREFETCH_HIT_RATIO, inquiry->tally) > 0.5;
    SAY(finding->summary,
        prefetches ? "Prefetching keeps up" : "The time is not going to waiting for reads");

    if (n->reads > 0)
        SAY(finding->evidence, "Of %s reads, %s had finished before they were needed.",
            AS_COUNT(n->reads), AS_METRIC(PREFETCH_HIT_RATIO));
    else
        SAY(finding->evidence, "There were no reads.");
    if (n->os_cache_hits > 0)
        SAY(finding->evidence, "The page cache served %s.", AS_PERCENT(n->os_cache_hits, n->reads));

    struct time_budget budget = time_budget_of(inquiry->tally);
    size_t largest = BUDGET_CPU;
    for (size_t part = 0; part < BUDGET_PARTS; part++) {
        if (budget.part_ms[part] > budget.part_ms[largest])
            largest = part;
    }
    SAY(finding->evidence, "Stalls (%s) took %s of %s active; the largest part, %s, was %s.",
        AS_COUNT(n->stalls), AS_PERCENT(n->stall_ns, n->active_ns), AS_TIME(n->active_ns),
        AS_PERCENT(budget.part_ms[largest] * NS_PER_MS, n->active_ns),
        budget_labels[largest].title);

    if (largest == BUDGET_SUBMISSION)
        SAY(finding->advice, "Issuing reads is what takes the time, so only fewer and larger reads "
                             "would be faster, or io_method=worker with spare cores.");
    else
        SAY(finding->advice, "Nothing to change about reading.");
    SAY(finding->advice, "More I/O concurrency will not help.");
}

static bool withhold_for_gaps(struct finding *finding, const struct inquiry *inquiry)
{
    for (size_t i = 0; i < LENGTH_OF(grounds); i++) {
        const struct metric *metric = &metrics[grounds[i]];
        const char *reason = metric_unknown_reason(metric, inquiry->tally);
        if (reason) {
            SAY(finding->summary, "A figure that the diagnosis needs is unknown");
            SAY(finding->evidence, "%s is unknown: %s.", metric->name, reason);
            SAY(finding->advice,
                "pgiotop check says what can be observed here, and how to see more.");
            return true;
        }
    }
    return false;
}

static bool withhold_for_loss(struct finding *finding, const struct inquiry *inquiry)
{
    const struct snapshot *snapshot = inquiry->snapshot;
    uint64_t lost = snapshot->total_cost.lost_events;
    double reads = (double)inquiry->n->reads;
    if (!(inquiry->tally->gaps & GAP_LOST_EVENTS) ||
        (inquiry->reads >= (1 - MOST_LOST_SHARE) * reads &&
         (double)lost <= MOST_LOST_SHARE * (double)snapshot->all->total.n.reads))
        return false;
    SAY(finding->summary, "Too many events were lost to name a cause");
    SAY(finding->evidence, "%s events were lost in the window; %s of these %s reads were seen.",
        AS_COUNT(lost), AS_COUNT(inquiry->reads), AS_COUNT(reads));
    SAY(finding->advice, "Watch fewer backends with -p, leave out --deep, or give pgiotop a CPU.");
    return true;
}

static bool withhold_for_few_reads(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    double reads = inquiry->reads + (double)inquiry->symptoms->foreign_stalls;
    if (reads >= LEAST_READS || (reads >= LEAST_SLOW_READS && n->stall_ns >= LEAST_SLOW_NS))
        return false;

    bool did_other_work = n->active_ns >= LEAST_OTHER_WORK_NS || n->blocks_hit >= LEAST_HITS;
    if (did_other_work && read_time_ns(inquiry) < LEAST_SHARE / 2 * inquiry->working_ns) {
        describe_healthy(finding, inquiry);
        return true;
    }
    SAY(finding->summary, "Too few reads to say");
    SAY(finding->evidence, "There were %s reads in %s of active time, and a diagnosis needs %d.",
        AS_COUNT(n->reads), AS_TIME(n->active_ns), LEAST_READS);
    SAY(finding->advice, "Watch for longer, or while the workload runs.");
    return true;
}

bool withhold_diagnosis(struct finding *finding, const struct inquiry *inquiry)
{
    return withhold_for_gaps(finding, inquiry) || withhold_for_loss(finding, inquiry) ||
           withhold_for_few_reads(finding, inquiry);
}

void describe_no_cause(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    if ((double)n->stall_ns <= MOST_UNEXPLAINED_SHARE * inquiry->working_ns) {
        describe_healthy(finding, inquiry);
        return;
    }
    SAY(finding->summary, "Time goes to stalls, but too few fit any one cause");
    SAY(finding->evidence, "%s stalls in %s reads took %s, %s of the active time.",
        AS_COUNT(n->stalls), AS_COUNT(n->reads), AS_TIME(n->stall_ns),
        AS_PERCENT(n->stall_ns, n->active_ns));
    SAY(finding->advice, "Watch for longer, or one backend with -p.");
}
