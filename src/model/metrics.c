#include "metrics.h"

#include <math.h>

#define READ_GAPS (GAP_READ_PROBES | GAP_HANDLE_LAYOUT | GAP_LINUX_AIO)
#define STALL_GAPS (READ_GAPS | GAP_WAIT_EVENTS)
#define BUFFER_GAPS (GAP_NOT_POSTGRES | GAP_BUFFER_COUNTERS | GAP_PARALLEL_PROBES)
#define DEVICE_GAPS (READ_GAPS | GAP_DEVICE_PROBES | GAP_DEVICE_OWNER)
#define STREAM_GAPS (GAP_NOT_POSTGRES | GAP_STREAM_PROBES | GAP_PER_RELATION)

static const struct {
    uint32_t gap;
    const char *reason;
} gap_reasons[] = {
    {GAP_NOT_POSTGRES, "the process is not PostgreSQL"},
    {GAP_BUFFER_COUNTERS, "this build's buffer counters cannot be read"},
    {GAP_READ_PROBES, "a probe that this io_method needs could not be attached; see pgiotop check"},
    {GAP_HANDLE_LAYOUT, "this build's I/O handles differ from the stock layout; build it with -g"},
    {GAP_WAIT_EVENTS, "this build's wait events differ from the stock numbering; build it with -g"},
    {GAP_STATEMENTS,
     "this build's activity entries differ from the stock layout; build it with -g"},
    {GAP_CALLS, "calls are counted only with -p, on a build with USDT probes"},
    {GAP_DEVICE_PROBES, "the kernel's block tracepoints could not be attached"},
    {GAP_DEVICE_OWNER, "reads lose their owner on the way to the device (a cgroup throttle, a "
                       "stacked device or NFS)"},
    {GAP_STREAM_PROBES, "needs --deep, and a read stream whose layout is known (version 18 on)"},
    {GAP_HIT_PROBES, "hits by relation need --deep, on a build with USDT probes"},
    {GAP_PER_RELATION, "it belongs to a backend and cannot be divided among relations"},
    {GAP_PARALLEL_PROBES, "without uprobes a leader's blocks cannot be told from its workers'"},
    {GAP_LINUX_AIO, "the process uses libaio, which is not observed"},
    {GAP_LOST_EVENTS, "events were lost, so the figure is partial"},
};

static double quotient(uint64_t dividend, uint64_t divisor)
{
    return divisor ? (double)dividend / (double)divisor : NAN;
}

/* An event can fall in a later interval than the read that it is a share of. */
static double share(uint64_t part, uint64_t whole)
{
    return quotient(MIN(part, whole), whole);
}

/* Unlike `reads`, this leaves out those whose records were lost. */
static uint64_t seen_reads(const struct tally *tally)
{
    return tally->n.async_reads + tally->n.sync_reads;
}

#define GETTER(name, expression)                                                                   \
    static double get_##name(const struct tally *t)                                                \
    {                                                                                              \
        return (double)(expression);                                                               \
    }

GETTER(reads, t->n.reads)
GETTER(read_bytes, t->n.read_bytes)
GETTER(async_reads, t->n.async_reads)
GETTER(sync_reads, t->n.sync_reads)
GETTER(blocks_read, t->n.blocks_read)
GETTER(blocks_hit, t->n.blocks_hit)
GETTER(buffer_hit_ratio, share(t->n.blocks_hit, t->n.blocks_hit + t->n.blocks_read))
GETTER(os_cache_hit_ratio, share(t->n.os_cache_hits, t->n.buffered_reads))
GETTER(prefetch_hit_ratio, share(excess(t->n.ahead_reads, t->n.late_reads), seen_reads(t)))
GETTER(active_ms, quotient(t->n.active_ns, NS_PER_MS))
GETTER(depth_avg, quotient(t->n.depth_area_ns, t->n.active_ns))
GETTER(depth_max, t->depth_max)
GETTER(depth_at_stall_avg, quotient(t->n.stall_depth_sum, t->n.stalls))
GETTER(device_depth_avg, quotient(t->n.device_area_ns, t->n.active_ns))
GETTER(device_reads, t->n.device_reads)
GETTER(device_bytes, t->n.device_bytes)
GETTER(device_merges, t->n.device_merges)
GETTER(lookahead_avg, quotient(t->n.lookahead_sum, t->n.lookahead_samples))
GETTER(blocks_unused, t->n.blocks_unused)
GETTER(stalls, t->n.stalls)
GETTER(stall_ms, quotient(t->n.stall_ns, NS_PER_MS))
GETTER(stall_p50_us, duration_percentile_ns(&t->stalls, 0.5) / NS_PER_US)
GETTER(stall_p99_us, duration_percentile_ns(&t->stalls, 0.99) / NS_PER_US)
GETTER(submit_ms, quotient(t->n.submit_ns, NS_PER_MS))
GETTER(worker_queue_ms, quotient(t->n.worker_queue_ns, NS_PER_MS))
GETTER(latency_p50_us, duration_percentile_ns(&t->latencies, 0.5) / NS_PER_US)
GETTER(latency_p99_us, duration_percentile_ns(&t->latencies, 0.99) / NS_PER_US)
GETTER(forward_ratio, share(t->n.forward_reads, seen_reads(t)))
GETTER(backward_ratio, share(t->n.backward_reads, seen_reads(t)))
GETTER(calls, t->n.calls)

#define METRIC(metric_name, column_title, metric_unit, gaps)                                       \
    .name = #metric_name, .compute = get_##metric_name, .title = (column_title),                   \
    .unit = (metric_unit), .spoiled_by = (gaps)

/* clang-format off */
const struct metric metrics[METRIC_COUNT] = {
    [METRIC_READS] = {
        METRIC(reads, "READS", UNIT_COUNT, READ_GAPS), .adds_up = true, .survives_loss = true,
        .help = "I/O requests on relation files, whoever performed them"},
    [METRIC_READ_BYTES] = {
        METRIC(read_bytes, "BYTES", UNIT_BYTES, READ_GAPS), .adds_up = true, .survives_loss = true,
        .help = "Bytes that those reads asked for"},
    [METRIC_ASYNC_READS] = {
        METRIC(async_reads, "ASYNC", UNIT_COUNT, READ_GAPS), .adds_up = true,
        .help = "Reads handed to io_uring or to an I/O worker"},
    [METRIC_SYNC_READS] = {
        METRIC(sync_reads, "SYNC", UNIT_COUNT, READ_GAPS), .adds_up = true,
        .help = "Reads for which the backend made the read call itself"},
    [METRIC_BLOCKS_READ] = {
        METRIC(blocks_read, "BREAD", UNIT_COUNT, BUFFER_GAPS), .adds_up = true,
        .survives_loss = true,
        .help = "Blocks read into shared buffers, as EXPLAIN counts them"},
    [METRIC_BLOCKS_HIT] = {
        METRIC(blocks_hit, "BHIT", UNIT_COUNT, BUFFER_GAPS | GAP_HIT_PROBES), .adds_up = true,
        .survives_loss = true,
        .help = "Blocks found in shared buffers, as EXPLAIN counts them"},
    [METRIC_BUFFER_HIT_RATIO] = {
        METRIC(buffer_hit_ratio, "BUF%", UNIT_RATIO, BUFFER_GAPS | GAP_HIT_PROBES),
        .undefined_when = "no block was used",
        .help = "Share of blocks found in shared buffers"},
    [METRIC_OS_CACHE_HIT_RATIO] = {
        METRIC(os_cache_hit_ratio, "OS%", UNIT_RATIO, READ_GAPS),
        .undefined_when = "no read went through the page cache (direct I/O, or no reads)",
        .help = "Share of buffered reads that the page cache served without waiting"},
    [METRIC_PREFETCH_HIT_RATIO] = {
        METRIC(prefetch_hit_ratio, "PRE%", UNIT_RATIO, STALL_GAPS),
        .undefined_when = "there were no reads",
        .help = "Share of reads asked for ahead of time that then needed no waiting"},
    [METRIC_ACTIVE_MS] = {
        METRIC(active_ms, "ACTIVE", UNIT_MILLISECONDS, GAP_PER_RELATION), .adds_up = true,
        .help = "Time spent running statements or maintenance"},
    [METRIC_DEPTH_AVG] = {
        METRIC(depth_avg, "DEPTH", UNIT_LEVEL, READ_GAPS | GAP_PER_RELATION),
        .undefined_when = "there was no active time",
        .help = "Reads submitted and not yet complete, averaged over active time"},
    [METRIC_DEPTH_MAX] = {
        METRIC(depth_max, "DMAX", UNIT_COUNT, READ_GAPS | GAP_PER_RELATION),
        .help = "Most reads that one backend had in flight"},
    [METRIC_DEPTH_AT_STALL_AVG] = {
        METRIC(depth_at_stall_avg, "DSTALL", UNIT_LEVEL, STALL_GAPS),
        .undefined_when = "there were no stalls",
        .help = "Depth when a stall begins; near 1, nothing else had been asked for"},
    [METRIC_DEVICE_DEPTH_AVG] = {
        METRIC(device_depth_avg, "DEVDEP", UNIT_LEVEL, DEVICE_GAPS | GAP_PER_RELATION),
        .undefined_when = "there was no active time",
        .help = "Requests at the block device, averaged over active time"},
    [METRIC_DEVICE_READS] = {
        METRIC(device_reads, "DEVRD", UNIT_COUNT, DEVICE_GAPS), .adds_up = true,
        .help = "Requests that the block device completed, kernel readahead included"},
    [METRIC_DEVICE_BYTES] = {
        METRIC(device_bytes, "DEVBYT", UNIT_BYTES, DEVICE_GAPS), .adds_up = true,
        .help = "Bytes that the block device delivered, kernel readahead included"},
    [METRIC_DEVICE_MERGES] = {
        METRIC(device_merges, "MERGES", UNIT_COUNT, DEVICE_GAPS), .adds_up = true,
        .help = "Reads that the block layer merged into another request"},
    [METRIC_LOOKAHEAD_AVG] = {
        METRIC(lookahead_avg, "AHEAD", UNIT_LEVEL, STREAM_GAPS),
        .undefined_when = "no read stream returned a block",
        .help = "Blocks that a read stream holds pinned when it returns one (--deep)"},
    [METRIC_BLOCKS_UNUSED] = {
        METRIC(blocks_unused, "UNUSED", UNIT_COUNT, STREAM_GAPS), .adds_up = true,
        .help = "Blocks read ahead and never consumed (--deep)"},
    [METRIC_STALLS] = {
        METRIC(stalls, "STALLS", UNIT_COUNT, STALL_GAPS), .adds_up = true,
        .help = "Times the backend slept for a read, its own or another's"},
    [METRIC_STALL_MS] = {
        METRIC(stall_ms, "STALL", UNIT_MILLISECONDS, STALL_GAPS), .adds_up = true,
        .survives_loss = true,
        .help = "Time asleep in those stalls"},
    [METRIC_STALL_P50_US] = {
        METRIC(stall_p50_us, "STL50", UNIT_MICROSECONDS, STALL_GAPS),
        .undefined_when = "there were no stalls",
        .help = "Median length of a stall"},
    [METRIC_STALL_P99_US] = {
        METRIC(stall_p99_us, "STL99", UNIT_MICROSECONDS, STALL_GAPS),
        .undefined_when = "there were no stalls",
        .help = "99th percentile of the length of a stall"},
    [METRIC_SUBMIT_MS] = {
        METRIC(submit_ms, "SUBMIT", UNIT_MILLISECONDS, READ_GAPS | GAP_PER_RELATION),
        .adds_up = true,
        .help = "CPU time in read submission and in the backend's own read calls"},
    [METRIC_WORKER_QUEUE_MS] = {
        METRIC(worker_queue_ms, "QUEUE", UNIT_MILLISECONDS, READ_GAPS), .adds_up = true,
        .help = "Time that reads waited for an I/O worker, summed over the reads"},
    [METRIC_LATENCY_P50_US] = {
        METRIC(latency_p50_us, "LAT50", UNIT_MICROSECONDS, READ_GAPS),
        .undefined_when = "no read completed",
        .help = "Median time from a read's submission to its completion"},
    [METRIC_LATENCY_P99_US] = {
        METRIC(latency_p99_us, "LAT99", UNIT_MICROSECONDS, READ_GAPS),
        .undefined_when = "no read completed",
        .help = "99th percentile of the time from submission to completion"},
    [METRIC_FORWARD_RATIO] = {
        METRIC(forward_ratio, "FWD%", UNIT_RATIO, READ_GAPS),
        .undefined_when = "there were no reads",
        .help = "Share of reads that start just after the previous one in that file"},
    [METRIC_BACKWARD_RATIO] = {
        METRIC(backward_ratio, "BACK%", UNIT_RATIO, READ_GAPS),
        .undefined_when = "there were no reads",
        .help = "Share of reads that end just before the previous one in that file"},
};

const struct metric calls_metric = {
    METRIC(calls, "CALLS", UNIT_COUNT, GAP_CALLS), .adds_up = true,
    .help = "Times the statement was executed"};
/* clang-format on */

double metric_value(const struct metric *metric, const struct tally *tally)
{
    return tally->gaps & metric->spoiled_by ? NAN : metric->compute(tally);
}

const char *metric_unknown_reason(const struct metric *metric, const struct tally *tally)
{
    if (tally->gaps & metric->spoiled_by)
        return gap_reason(tally->gaps & metric->spoiled_by);
    return isnan(metric->compute(tally)) ? metric->undefined_when : NULL;
}

const char *gap_reason(uint32_t gaps)
{
    for (size_t i = 0; i < LENGTH_OF(gap_reasons); i++) {
        if (gaps & gap_reasons[i].gap)
            return gap_reasons[i].reason;
    }
    return NULL;
}
