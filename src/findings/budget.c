#include "findings.h"
#include "metrics.h"

#include <math.h>

const struct budget_label budget_labels[BUDGET_PARTS] = {
    [BUDGET_CPU] = {"cpu_ms", "CPU"},
    [BUDGET_SUBMISSION] = {"submit_ms", "submission"},
    [BUDGET_OWN_STALLS] = {"own_stall_ms", "own stalls"},
    [BUDGET_OTHERS_READS] = {"foreign_stall_ms", "others' reads"},
    [BUDGET_WRITES] = {"write_ms", "writes"},
    [BUDGET_RUN_QUEUE] = {"run_queue_ms", "run queue"},
    [BUDGET_OTHER_WAITS] = {"other_wait_ms", "other waits"},
};

struct time_budget time_budget_of(const struct tally *tally)
{
    const struct counters *n = &tally->n;
    uint64_t foreign_ns = MIN(n->foreign_stall_ns, n->stall_ns);
    const uint64_t measured_ns[BUDGET_PARTS] = {
        [BUDGET_SUBMISSION] = n->submit_ns,
        [BUDGET_OWN_STALLS] = n->stall_ns - foreign_ns,
        [BUDGET_OTHERS_READS] = foreign_ns,
        [BUDGET_WRITES] = n->write_wait_ns,
        [BUDGET_RUN_QUEUE] = n->runqueue_ns,
        [BUDGET_OTHER_WAITS] = n->other_wait_ns + n->vacuum_delay_ns,
    };

    /* CPU is what is left. A wait can be reported an interval after its time, hence the cap. */
    bool known = !isnan(metric_of(METRIC_STALL_MS, tally) + metric_of(METRIC_ACTIVE_MS, tally));
    struct time_budget budget = {.hidden_from_explain_ms = NAN};
    uint64_t left_ns = n->active_ns;
    for (size_t part = BUDGET_CPU + 1; part < BUDGET_PARTS; part++) {
        uint64_t part_ns = MIN(measured_ns[part], left_ns);
        left_ns -= part_ns;
        budget.part_ms[part] = known ? (double)part_ns / NS_PER_MS : NAN;
    }
    budget.part_ms[BUDGET_CPU] = known ? (double)left_ns / NS_PER_MS : NAN;

    uint64_t untimed_ns = MIN(n->symptoms.untimed_stall_ns, n->stall_ns);
    if (known && !(tally->gaps & GAP_NOT_POSTGRES))
        budget.hidden_from_explain_ms = (double)untimed_ns / NS_PER_MS;
    return budget;
}
