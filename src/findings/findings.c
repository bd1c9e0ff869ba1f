/* rules.h has a map of this folder, and docs/findings.md gives each rule in words. */
#include "rules.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct rule {
    const char *id;
    double (*claim)(struct inquiry *inquiry);
    void (*describe)(struct finding *finding, const struct inquiry *inquiry);
    bool (*matters_anyway)(const struct inquiry *inquiry, double cost_ns);
};

#define RULE(rule_id, name) .id = (rule_id), .claim = claim_##name, .describe = describe_##name

/* Lost time goes to the first rule that claims it. */
static const struct rule rules[] = {
    {RULE("foreign-wait", foreign_wait)},
    {RULE("backward-scan", backward_scan)},
    {RULE("no-prefetch", no_prefetch)},
    {RULE("workers-saturated", workers_saturated)},
    {RULE("device-bound", device_bound)},
    {RULE("limit-bound", limit_bound)},
    {RULE("lookahead-collapsed", lookahead_collapsed)},
    {RULE("lookahead-drains", lookahead_drains), .matters_anyway = is_drain_periodic},
    {RULE("uncombined", uncombined)},
    {RULE("worker-handoff", worker_handoff), .matters_anyway = is_handoff_needless},
    {RULE("copy-bound", copy_bound)},
    {RULE("os-cache", os_cache), .matters_anyway = is_copying_notable},
    {RULE("write-bound", write_bound)},
};

_Static_assert(LENGTH_OF(rules) + 2 == FINDING_KINDS, "with healthy and insufficient-data");

double claim_stalls(struct inquiry *inquiry, unsigned kinds)
{
    double claimed_ns = 0;
    for (unsigned kind = 0; kind < STALL_KINDS; kind++) {
        if (kinds & KIND(kind)) {
            claimed_ns += inquiry->stall_ns[kind];
            inquiry->stall_ns[kind] = 0;
        }
    }
    return claimed_ns;
}

double claim_submission(struct inquiry *inquiry, double share)
{
    double claimed_ns = fmin(inquiry->submit_ns, share * (double)inquiry->n->submit_ns);
    inquiry->submit_ns -= claimed_ns;
    return claimed_ns;
}

void say(char *text, size_t capacity, const char *format, ...)
{
    size_t length = strlen(text);
    if (length > 0 && length + 1 < capacity)
        text[length++] = ' ';
    va_list values;
    va_start(values, format);
    vsnprintf(text + length, capacity - length, format, values);
    va_end(values);
}

static struct inquiry open_inquiry(const struct snapshot *snapshot, const struct tally *tally)
{
    const struct counters *n = &tally->n;
    struct inquiry inquiry = {.snapshot = snapshot,
                              .tally = tally,
                              .n = n,
                              .symptoms = &n->symptoms,
                              .server = snapshot_server_of(snapshot, tally),
                              .reads = (double)n->async_reads + (double)n->sync_reads,
                              .submit_ns = (double)n->submit_ns};
    inquiry.working_ns =
        fmax(excess(n->active_ns, n->runqueue_ns), (double)n->stall_ns + inquiry.submit_ns);

    /* A stall is sorted when it ends, which can be an interval after some of its time. */
    double sorted_ns = 0;
    for (size_t kind = 0; kind < STALL_KINDS; kind++)
        sorted_ns += (double)n->symptoms.by_kind[kind].asleep_ns;
    double scale = fmin(1, ratio(excess(n->stall_ns, n->foreign_stall_ns), sorted_ns));
    for (size_t kind = 0; kind < STALL_KINDS; kind++)
        inquiry.stall_ns[kind] = scale * (double)n->symptoms.by_kind[kind].asleep_ns;
    return inquiry;
}

static struct finding *insert(struct findings *findings, const char *id, double cost_ms)
{
    size_t at = findings->count++;
    for (; at > 0 && findings->items[at - 1].cost_ms < cost_ms; at--)
        findings->items[at] = findings->items[at - 1];
    findings->items[at] = (struct finding){.id = id, .cost_ms = cost_ms, .period_blocks = NAN};
    return &findings->items[at];
}

static void report(struct findings *findings, const struct inquiry *inquiry,
                   const struct rule *rule, double cost_ns)
{
    rule->describe(insert(findings, rule->id, cost_ns / NS_PER_MS), inquiry);
}

static void apply_rules(struct findings *findings, struct inquiry *inquiry)
{
    const struct rule *costliest = rules;
    double highest_ns = 0, claimed_ns = 0;
    for (const struct rule *rule = rules; rule < rules + LENGTH_OF(rules); rule++) {
        double cost_ns = rule->claim(inquiry);
        if ((cost_ns > 0 && cost_ns >= LEAST_SHARE * inquiry->working_ns) ||
            (rule->matters_anyway && rule->matters_anyway(inquiry, cost_ns)))
            report(findings, inquiry, rule, cost_ns);
        claimed_ns += cost_ns;
        if (cost_ns > highest_ns) {
            highest_ns = cost_ns;
            costliest = rule;
        }
    }
    /* Several small causes together are not health. */
    if (findings->count == 0 && claimed_ns > 2 * LEAST_SHARE * inquiry->working_ns)
        report(findings, inquiry, costliest, highest_ns);
}

void findings_diagnose(struct findings *findings, const struct snapshot *snapshot,
                       const struct tally *tally)
{
    struct inquiry inquiry = open_inquiry(snapshot, tally);
    findings->count = 0;
    if (!withhold_diagnosis(insert(findings, "insufficient-data", NAN), &inquiry)) {
        findings->count = 0;
        apply_rules(findings, &inquiry);
    }
    if (findings->count == 0)
        describe_no_cause(insert(findings, "insufficient-data", NAN), &inquiry);
}
