/* Reads that need no storage, and still take time. */
#include "rules.h"

#define COPY_BOUND_SHARE 0.2
#define TRIVIAL_READ_BYTES 16384
#define COPIED_BYTES_PER_NS 4.0

static double cached_share(const struct inquiry *inquiry)
{
    return ratio(inquiry->n->os_cache_hits, inquiry->reads);
}

/* Copying a block or two is quicker than waking a worker, on any machine. */
static bool are_reads_trivial(const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    return ratio(n->read_bytes, n->reads) <= TRIVIAL_READ_BYTES && cached_share(inquiry) > 0.9 &&
           n->worker_queue_ns > inquiry->symptoms->service_ns;
}

double claim_worker_handoff(struct inquiry *inquiry)
{
    /* The backend waited for longer than it would have taken to make every read itself. */
    bool waits_longer = inquiry->stall_ns[STALL_CACHED] > (double)inquiry->symptoms->service_ns;
    if (!uses_method(inquiry, IO_METHOD_WORKER) || !(waits_longer || are_reads_trivial(inquiry)))
        return 0;
    return claim_stalls(inquiry, KIND(STALL_CACHED));
}

/* The stalls are only part of its cost: the rest hides in the backend's CPU and run queue. */
bool is_handoff_needless(const struct inquiry *inquiry, double cost_ns)
{
    return are_reads_trivial(inquiry) && cost_ns >= LEAST_PLAIN_SHARE * inquiry->working_ns;
}

void describe_worker_handoff(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    SAY(finding->summary, "Handing a read to an I/O worker costs more than the read");
    SAY(finding->evidence,
        "The page cache served %s of %s reads. A worker took %s for one, but it waited %s for the "
        "worker, and the backend slept %s for each.",
        AS_PERCENT(n->os_cache_hits, inquiry->reads), AS_COUNT(n->reads),
        AS_TIME(ratio(inquiry->symptoms->service_ns, n->async_reads)),
        AS_TIME(ratio(n->worker_queue_ns, n->async_reads)),
        AS_TIME(ratio(inquiry->symptoms->by_kind[STALL_CACHED].asleep_ns, n->async_reads)));
    SAY(finding->advice, "Use io_method=io_uring or sync, larger reads (io_combine_limit), or more "
                         "shared_buffers. More io_workers than free cores will not help.");
}

double claim_copy_bound(struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    bool copies = uses_method(inquiry, IO_METHOD_IO_URING) && n->async_reads > n->sync_reads &&
                  cached_share(inquiry) > 0.5;
    return copies && inquiry->submit_ns >= COPY_BOUND_SHARE * inquiry->working_ns
               ? claim_submission(inquiry, 1)
               : 0;
}

void describe_copy_bound(struct finding *finding, const struct inquiry *inquiry)
{
    const struct counters *n = inquiry->n;
    SAY(finding->summary, "The backend's CPU goes to copying from the page cache in submission");
    SAY(finding->evidence,
        "Submission took %s of the active time and stalls %s. The page cache served %s of %s "
        "reads, %s in all.",
        AS_PERCENT(n->submit_ns, n->active_ns), AS_PERCENT(n->stall_ns, n->active_ns),
        AS_PERCENT(n->os_cache_hits, inquiry->reads), AS_COUNT(n->reads), AS_BYTES(n->read_bytes));
    SAY(finding->advice, "With cores to spare, let other processes copy: io_method=worker, or a "
                         "parallel scan. More shared_buffers avoids the copy. Faster storage will "
                         "not help.");
}

/* Behind the kernel's readahead, reads are served from the page cache and storage still works. */
static bool is_device_spared(const struct inquiry *inquiry)
{
    const struct tally *tally = inquiry->tally;
    if (cached_share(inquiry) < 0.9 || tally->gaps & GAP_DEVICE_OWNER)
        return false;
    if (tally->gaps & GAP_DEVICE_PROBES)
        return cached_share(inquiry) > 0.999;
    return tally->n.device_bytes < tally->n.read_bytes / 10;
}

/* Workers and kernel threads copy at no cost to the backend, and the run is still not cold. */
bool is_copying_notable(const struct inquiry *inquiry, double cost_ns)
{
    const struct counters *n = inquiry->n;
    double copying_ns = fmax(n->submit_ns, (double)n->read_bytes / COPIED_BYTES_PER_NS);
    return is_device_spared(inquiry) && copying_ns >= LEAST_SHARE * inquiry->working_ns;
}

double claim_os_cache(struct inquiry *inquiry)
{
    if (!is_device_spared(inquiry))
        return 0;
    return claim_stalls(inquiry, KIND(STALL_CACHED)) + claim_submission(inquiry, 1);
}

void describe_os_cache(struct finding *finding, const struct inquiry *inquiry)
{
    SAY(finding->summary, "The misses never reach the device: the page cache serves them");
    SAY(finding->evidence, "It served %s of %s reads. Of %s read, the device delivered %s.",
        AS_METRIC(OS_CACHE_HIT_RATIO), AS_COUNT(inquiry->n->reads), AS_METRIC(READ_BYTES),
        AS_METRIC(DEVICE_BYTES));
    SAY(finding->advice,
        "A benchmark like this is not cold: drop the files from the page cache, or use "
        "debug_io_direct=data. In production, more shared_buffers avoids the copy. Faster storage "
        "will not help.");
}
