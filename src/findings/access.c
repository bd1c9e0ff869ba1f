/* Who reads, in which direction, and whether ahead of time. */
#include "rules.h"

double claim_foreign_wait(struct inquiry *inquiry)
{
    return (double)MIN(inquiry->n->foreign_stall_ns, inquiry->n->stall_ns);
}

void describe_foreign_wait(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    uint32_t owner_pid = inquiry->tally->foreign_owner_pid;
    if (owner_pid)
        SAY(finding->summary, "Waiting on reads that another backend started, last PID %u",
            owner_pid);
    else
        SAY(finding->summary, "Waiting on reads that another backend started");
    SAY(finding->evidence,
        "%s waits for blocks that were already being read took %s of the active time, beside %s "
        "own reads. Such a block counts as a buffer hit.",
        AS_COUNT(inquiry->symptoms->foreign_stalls), AS_PERCENT(n->foreign_stall_ns, n->active_ns),
        AS_COUNT(n->reads));
    if (owner_pid)
        SAY(finding->evidence, "The latest owner was PID %u.", owner_pid);
    SAY(finding->advice, "Scans that share their reads are often harmless: diagnose the one that "
                         "leads. The waiting backend's own I/O settings will not help.");
}

/* Read in ascending order, adjacent blocks would have needed few submissions. */
double claim_backward_scan(struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    double uncached = 1 - ratio(n->os_cache_hits, inquiry->reads);
    double reversed = ratio(inquiry->symptoms->reversed_reads, inquiry->reads);
    return claim_stalls(inquiry, KIND(STALL_BACKWARD)) +
           claim_submission(inquiry, uncached > 0.5 ? reversed : 0);
}

void describe_backward_scan(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    const struct stall_sums *stalls = &inquiry->symptoms->by_kind[STALL_BACKWARD];
    bool buffered = n->buffered_reads > n->reads / 2;
    bool prefetched = n->ahead_reads > n->reads / 2;
    SAY(finding->summary, "Descending order defeats combining and the kernel's readahead");
    SAY(finding->evidence,
        "%s of %s reads came just before the previous one, at %s a read. %s of them stalled, for "
        "%s.",
        AS_METRIC(BACKWARD_RATIO), AS_COUNT(n->reads), AS_BYTES(ratio(n->read_bytes, n->reads)),
        AS_COUNT(stalls->stalls), AS_TIME(stalls->asleep_ns));
    if (inquiry->symptoms->reversed_reads > n->reads / 10 && n->submit_ns > 0)
        SAY(finding->evidence, "Submitting reads one by one took %s of CPU.",
            AS_TIME(n->submit_ns));
    describe_revisits(finding, inquiry);

    SAY(finding->advice,
        "Scan ascending and sort, use a bitmap plan, or cluster the table in the order wanted.");
    if (!buffered && !prefetched)
        SAY(finding->advice,
            "These reads are direct and synchronous, so ascending order helps only "
            "with a plan that prefetches.");
    SAY(finding->advice, prefetched ? "io_combine_limit will not help."
                                    : "io_combine_limit, io_method and effective_io_concurrency "
                                      "will not help.");
}

double claim_no_prefetch(struct inquiry *inquiry)
{
    bool frequent = inquiry->symptoms->by_kind[STALL_UNASKED].stalls >= LEAST_STALLS;
    return frequent ? claim_stalls(inquiry, KIND(STALL_UNASKED)) : 0;
}

/* A stream gives itself away by combining; reads of one block may come from either. */
static void advise_on_read_calls(struct finding *finding, const struct inquiry *inquiry)
{
    const struct server_record *server = inquiry->server;
    const struct counters *n = inquiry->n;
    bool has_aio =
        uses_method(inquiry, IO_METHOD_WORKER) || uses_method(inquiry, IO_METHOD_IO_URING);
    bool combined =
        ratio(n->read_bytes, n->reads) > 2.0 * server->settings.block_bytes && n->async_reads == 0;
    const char *method = server->major_version < 18 ? "PostgreSQL 18's asynchronous I/O"
                                                    : "io_method=worker or io_uring";

    if (inquiry->tally->settings.effective_io_concurrency == 0)
        SAY(finding->advice,
            "effective_io_concurrency is 0, which turns prefetching off: raise it.");
    if (!has_aio && (combined || uses_direct_io(server)))
        SAY(finding->advice, "A sequential or bitmap scan needs %s to read ahead here.", method);
    if (combined && uses_method(inquiry, IO_METHOD_WORKER))
        SAY(finding->advice, "I/O workers cannot read temporary tables: for those use "
                             "io_method=io_uring, or more temp_buffers.");
    if (combined && finding->advice[0]) {
        SAY(finding->advice, "More io_workers will not help.");
        return;
    }
    SAY(finding->advice,
        "Index scans and TOAST fetch each block when it is needed: use a bitmap or sequential "
        "plan, a covering index, CLUSTER or more cache (in recovery, recovery_prefetch). For such "
        "a path effective_io_concurrency, io_method and io_workers will not help.");
}

void describe_no_prefetch(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    const struct stall_sums *stalls = &inquiry->symptoms->by_kind[STALL_UNASKED];
    SAY(finding->summary, n->ahead_reads > n->reads / 10
                              ? "Some reads are synchronous, and nothing prefetches them"
                              : "Nothing is prefetched: reads are synchronous");
    SAY(finding->evidence,
        "%s of %s reads were not asked for ahead of time, and %s of those stalled, for %s each: %s "
        "of the active time.",
        AS_PERCENT(excess((uint64_t)inquiry->reads, n->ahead_reads), inquiry->reads),
        AS_COUNT(n->reads), AS_COUNT(stalls->stalls),
        AS_TIME(ratio(stalls->asleep_ns, stalls->stalls)),
        AS_PERCENT(stalls->asleep_ns, n->active_ns));
    if (inquiry->server)
        advise_on_read_calls(finding, inquiry);
    else
        SAY(finding->advice, "Submit reads ahead of need, through io_uring or posix_fadvise. A "
                             "deeper device queue will not help.");
}

double claim_write_bound(struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    return fmin((double)n->write_wait_ns + (double)n->vacuum_delay_ns,
                (double)excess(n->active_ns, n->stall_ns));
}

void describe_write_bound(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    SAY(finding->evidence,
        "Writes, flushes and temporary files took %s and vacuum delay %s, against %s of stalls on "
        "reads.",
        AS_TIME(n->write_wait_ns), AS_TIME(n->vacuum_delay_ns), AS_TIME(n->stall_ns));
    if (!isnan(metric_of(METRIC_BLOCKS_READ, inquiry->tally)))
        SAY(finding->evidence, "It wrote %s blocks and read %s.", AS_COUNT(n->blocks_written),
            AS_COUNT(n->blocks_read));

    if (n->vacuum_delay_ns > n->write_wait_ns) {
        SAY(finding->summary, "The reader is really sleeping in vacuum delay");
        SAY(finding->advice, "Lower vacuum_cost_delay or raise vacuum_cost_limit, or their "
                             "autovacuum counterparts.");
    } else {
        SAY(finding->summary, "The reader is really writing or flushing");
        SAY(finding->advice,
            "Give it a larger ring (BUFFER_USAGE_LIMIT), let the background writer "
            "clean more buffers, or raise work_mem if it spills.");
    }
    SAY(finding->advice, "More read concurrency will not help.");
}
