/* The stream is as far ahead as it may go and still stalls: workers, storage or the limit? */
#include "rules.h"

/* Storage that takes this long for a read is overloaded, whatever it does when idle. */
#define OVERLOADED_NS (20.0 * NS_PER_MS)

/* From this ceiling up, small reads and not the ceiling are why too little is in flight. */
#define AMPLE_READS_AHEAD 8

static double mean_service_ns(const struct inquiry *inquiry)
{
    return ratio(inquiry->symptoms->service_ns, inquiry->n->async_reads);
}

static double mean_device_ns(const struct inquiry *inquiry)
{
    return ratio(inquiry->n->device_area_ns, inquiry->n->device_reads);
}

/* A throttle hands the reads that it delays to another thread, and lets the rest through. */
static bool is_throttled(const struct inquiry *inquiry)
{
    const struct symptoms *symptoms = inquiry->symptoms;
    if (!(inquiry->tally->gaps & GAP_DEVICE_OWNER))
        return false;
    if (inquiry->n->async_reads == 0)
        return inquiry->n->ahead_reads > 0 && inquiry->n->device_reads > 0 &&
               ratio(inquiry->n->stall_ns, inquiry->reads) > mean_device_ns(inquiry);
    if (inquiry->n->device_reads > 0)
        return mean_service_ns(inquiry) > 3 * mean_device_ns(inquiry);
    return symptoms->gauged_reads == 0 && mean_service_ns(inquiry) > OVERLOADED_NS;
}

/* For most reads or, as when another load comes and goes, by a great deal for many. */
static bool has_latency_grown(const struct inquiry *inquiry)
{
    const struct symptoms *symptoms = inquiry->symptoms;
    double slowed = ratio(symptoms->slowed_reads, symptoms->gauged_reads);
    double low_depth_ns = ratio(symptoms->low_depth_ns, symptoms->gauged_reads);
    return slowed > 0.5 || (slowed > 0.25 && mean_service_ns(inquiry) > 10 * low_depth_ns);
}

/*
 * A ceiling that binds stalls the stream about once for each time that it fills. Far fewer stalls
 * are pauses of the storage, which no depth would have bridged.
 */
static bool are_stalls_regular(const struct inquiry *inquiry)
{
    const struct stall_sums *stalls = &inquiry->symptoms->by_kind[STALL_AT_CEILING];
    return (double)stalls->reads_ahead >= 0.25 * (double)inquiry->n->ahead_reads;
}

static bool is_pool_full(const struct inquiry *inquiry)
{
    return inquiry->symptoms->full_pool_ns > inquiry->symptoms->service_ns;
}

double claim_workers_saturated(struct inquiry *inquiry)
{
    if (is_throttled(inquiry) || has_latency_grown(inquiry))
        return 0;
    bool queues = is_pool_full(inquiry) && are_stalls_regular(inquiry);
    return claim_stalls(inquiry, KIND(STALL_OVERFLOW) | (queues ? KIND(STALL_AT_CEILING) : 0));
}

void describe_workers_saturated(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    const struct server_record *server = inquiry->server;
    const char *setting = server && server->major_version > 18 ? "io_max_workers" : "io_workers";
    uint64_t overflowed = inquiry->symptoms->by_kind[STALL_OVERFLOW].stalls;
    SAY(finding->summary, "Reads queue for too few I/O workers");
    SAY(finding->evidence,
        "With %s = %d, a read waited %s for a worker, %s of that behind other reads, and then took "
        "%s.",
        setting, server ? server->settings.io_workers : -1,
        AS_TIME(ratio(n->worker_queue_ns, n->async_reads)),
        AS_PERCENT(inquiry->symptoms->full_pool_ns, n->worker_queue_ns),
        AS_TIME(mean_service_ns(inquiry)));
    if (overflowed)
        SAY(finding->evidence,
            "%s reads did not get into the queue, and the backend made them itself.",
            AS_COUNT(overflowed));
    SAY(finding->advice,
        "Raise %s (a reload is enough; at most 32), or use io_method=io_uring. More "
        "effective_io_concurrency will not help: it only lengthens the queue.",
        setting);
}

double claim_device_bound(struct inquiry *inquiry)
{
    /* Under a throttle, looking further ahead would end in the same wait. */
    if (is_throttled(inquiry))
        return claim_stalls(inquiry, STREAM_STALLS | KIND(STALL_OVERFLOW));
    bool long_pauses =
        inquiry->stall_ns[STALL_AT_CEILING] > MOST_UNEXPLAINED_SHARE * inquiry->working_ns;
    if (are_stalls_regular(inquiry) ? has_latency_grown(inquiry) : long_pauses)
        return claim_stalls(inquiry, KIND(STALL_AT_CEILING) | KIND(STALL_OVERFLOW));
    return 0;
}

void describe_device_bound(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    const struct symptoms *symptoms = inquiry->symptoms;
    const struct stall_sums *stalls = &symptoms->by_kind[STALL_AT_CEILING];
    if (is_throttled(inquiry)) {
        SAY(finding->summary, "Storage is throttled; more depth only adds latency");
        SAY(finding->evidence,
            "Reads are held back above the device, consistent with a cgroup's limit.");
        if (n->async_reads > 0 && n->device_reads > 0)
            SAY(finding->evidence,
                "They took %s on average, and %s at the device when let through.",
                AS_TIME(mean_service_ns(inquiry)), AS_TIME(mean_device_ns(inquiry)));
    } else if (has_latency_grown(inquiry)) {
        SAY(finding->summary, "Storage is saturated; more depth only adds latency");
        SAY(finding->evidence,
            "A read took %s at low depth and %s on average with %s asked for ahead, consistent "
            "with a full device or a provider's cap.",
            AS_TIME(ratio(symptoms->low_depth_ns, symptoms->gauged_reads)),
            AS_TIME(mean_service_ns(inquiry)),
            AS_COUNT(mean_reads_ahead(inquiry, STALL_AT_CEILING)));
    } else {
        SAY(finding->summary, "Storage pauses now and then, for longer than look-ahead can bridge");
        SAY(finding->evidence,
            "%s stalls lasted %s each with %s reads asked for ahead, though the median read took "
            "%s: consistent with other load on the device, or a cap.",
            AS_COUNT(stalls->stalls), AS_TIME(ratio(stalls->asleep_ns, stalls->stalls)),
            AS_COUNT(mean_reads_ahead(inquiry, STALL_AT_CEILING)), AS_METRIC(LATENCY_P50_US));
    }
    double active_s = (double)n->active_ns / NS_PER_SECOND;
    SAY(finding->evidence, "An active backend got %s reads and %s a second.",
        AS_COUNT(ratio(n->reads, active_s)), AS_BYTES(ratio(n->read_bytes, active_s)));

    SAY(finding->advice, "Read less, or give the storage more capacity.");
    if (are_reads_split(inquiry))
        SAY(finding->advice, "If the cap is on requests, a higher io_combine_limit needs fewer.");
    SAY(finding->advice, "More effective_io_concurrency or io_workers will not help.");
}

double claim_limit_bound(struct inquiry *inquiry)
{
    bool ample = mean_reads_ahead(inquiry, STALL_AT_CEILING) >= AMPLE_READS_AHEAD;
    if (!are_stalls_regular(inquiry) || (ample && are_reads_split(inquiry)))
        return 0;
    return claim_stalls(inquiry, KIND(STALL_AT_CEILING));
}

static const struct {
    const char *name;
    const char *advice;
} ceilings[CEILINGS] = {
    [CEILING_CONCURRENCY] = {"effective_io_concurrency",
                             "Raise effective_io_concurrency; a 1 or 2 may be left over from "
                             "version 17. io_workers and shared_buffers will not help."},
    [CEILING_MAINTENANCE] = {"maintenance_io_concurrency",
                             "Raise maintenance_io_concurrency. effective_io_concurrency will not "
                             "help."},
    [CEILING_HANDLES] = {"io_max_concurrency",
                         "Raise io_max_concurrency, which needs a restart. More "
                         "effective_io_concurrency will not help."},
    [CEILING_PINS] = {"the backend's share of pins in shared_buffers",
                      "Raise shared_buffers or lower max_connections; both need a restart. More "
                      "effective_io_concurrency will not help."},
    [CEILING_RING] =
        {"the strategy ring (BUFFER_USAGE_LIMIT)",
         "Raise BUFFER_USAGE_LIMIT or vacuum_buffer_usage_limit, unless the tablespace "
         "sets its own concurrency. The server's maintenance_io_concurrency will not help."},
    [CEILING_UNNAMED] = {"the tablespace or the reader itself",
                         "Look for an effective_io_concurrency on the tablespace, or the reader's "
                         "own queue depth. The server's settings will not help."},
};

void describe_limit_bound(struct finding *finding, const struct inquiry *inquiry)
{
    const struct symptoms *symptoms = inquiry->symptoms;
    size_t ceiling = 0;
    for (size_t other = 1; other < CEILINGS; other++) {
        if (symptoms->stalls_at[other] > symptoms->stalls_at[ceiling])
            ceiling = other;
    }
    SAY(finding->summary, "Stalls at the ceiling set by %s", ceilings[ceiling].name);
    SAY(finding->evidence,
        "%s stalls in %s reads came with %s asked for ahead, all that %s allows.",
        AS_COUNT(symptoms->by_kind[STALL_AT_CEILING].stalls), AS_COUNT(inquiry->n->reads),
        AS_COUNT(mean_reads_ahead(inquiry, STALL_AT_CEILING)), ceilings[ceiling].name);
    if (ceiling == CEILING_PINS && inquiry->server)
        SAY(finding->evidence, "That share is %d blocks.", inquiry->server->settings.pin_limit);
    if (symptoms->gauged_reads > 0)
        SAY(finding->evidence,
            "Storage has room: only %s of reads took much longer than the %s at low depth.",
            AS_PERCENT(symptoms->slowed_reads, symptoms->gauged_reads),
            AS_TIME(ratio(symptoms->low_depth_ns, symptoms->gauged_reads)));
    else
        SAY(finding->evidence,
            "Latency at low depth was not seen, so storage may be full as well.");
    SAY(finding->advice, "%s", ceilings[ceiling].advice);
}
