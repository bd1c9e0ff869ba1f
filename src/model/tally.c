#include "tally.h"

#include <string.h>

void tally_add(struct tally *into, const struct tally *from)
{
    uint64_t *sums = (uint64_t *)&into->n;
    const uint64_t *terms = (const uint64_t *)&from->n;
    for (size_t i = 0; i < sizeof(into->n) / sizeof(*sums); i++)
        sums[i] += terms[i];

    histogram_merge(&into->depth_ns, &from->depth_ns);
    histogram_merge(&into->stalls, &from->stalls);
    histogram_merge(&into->latencies, &from->latencies);
    histogram_merge(&into->drain_periods, &from->drain_periods);
    into->depth_max = MAX(into->depth_max, from->depth_max);
    into->gaps |= from->gaps;
    if (from->foreign_owner_pid)
        into->foreign_owner_pid = from->foreign_owner_pid;
    if (from->n.async_reads + from->n.sync_reads > 0) {
        into->settings = from->settings;
        into->server = from->server;
    }
}

void tally_clear(struct tally *tally)
{
    histogram_clear(&tally->depth_ns);
    histogram_clear(&tally->stalls);
    histogram_clear(&tally->latencies);
    histogram_clear(&tally->drain_periods);
    *tally = (struct tally){.depth_ns = tally->depth_ns,
                            .stalls = tally->stalls,
                            .latencies = tally->latencies,
                            .drain_periods = tally->drain_periods};
}

void tally_free(struct tally *tally)
{
    histogram_free(&tally->depth_ns);
    histogram_free(&tally->stalls);
    histogram_free(&tally->latencies);
    histogram_free(&tally->drain_periods);
    *tally = (struct tally){0};
}

bool tally_is_active(const struct tally *tally)
{
    static const struct counters none;
    return memcmp(&tally->n, &none, sizeof(none)) != 0;
}

uint64_t tally_ns_at_depth(const struct tally *tally, uint32_t depth)
{
    if (depth > 0)
        return histogram_weight(&tally->depth_ns, depth);
    return excess(tally->n.active_ns, histogram_sum(&tally->depth_ns));
}
