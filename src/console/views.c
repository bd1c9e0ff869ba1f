#include "columns.h"

#include <math.h>

static double get_pid(const struct figures *figures)
{
    return figures->row->pid ? (double)figures->row->pid : NAN;
}

static double get_depth(const struct figures *figures)
{
    return row_depth(figures->row, figures->tally, figures->span_ns);
}

static double get_stall_share(const struct figures *figures)
{
    double active_ms = metric_of(METRIC_ACTIVE_MS, figures->tally);
    double share = active_ms > 0 ? metric_of(METRIC_STALL_MS, figures->tally) / active_ms : NAN;
    return share > 1 ? 1 : share;
}

static double get_served(const struct figures *figures)
{
    const struct counters *n = &figures->tally->n;
    return (double)(figures->row->is_io_worker ? n->served_reads : n->device_reads);
}

static double get_busy_share(const struct figures *figures)
{
    double share = figures->row->is_io_worker ? get_depth(figures) : NAN;
    return share > 1 ? 1 : share;
}

static double get_service_us(const struct figures *figures)
{
    const struct counters *n = &figures->tally->n;
    uint64_t spent_ns = figures->row->is_io_worker ? n->serving_ns : n->device_area_ns;
    double served = get_served(figures);
    return served > 0 ? (double)spent_ns / served / NS_PER_US : NAN;
}

static double get_device_bytes(const struct figures *figures)
{
    return figures->row->is_io_worker ? NAN : (double)figures->tally->n.device_bytes;
}

static double get_device_merges(const struct figures *figures)
{
    return figures->row->is_io_worker ? NAN : (double)figures->tally->n.device_merges;
}

/* clang-format off */
const struct column stall_share_column = {
    .title = "STALL%", .compute = get_stall_share, .unit = UNIT_RATIO,
    .help = "Share of active time spent asleep for a read"};

static const struct column pid = {
    COLUMN_PID, .title = "PID", .compute = get_pid,
    .help = "Process ID, as seen from where pgiotop runs"};
static const struct column trend = {
    COLUMN_SPARKLINE, .title = "TREND", .compute = get_depth,
    .help = "Depth in recent intervals, newest last. Each step up is a doubling, from under 1 to "
            "64 and over; blank is idle"};
static const struct column finding = {
    COLUMN_FINDING, .title = "FINDING",
    .help = "The finding that cost the most time, or how long the row has been idle"};
static const struct column statement = {
    COLUMN_NAME, .title = "STATEMENT",
    .help = "The running or latest statement, after the type of any process that is not a client"};
static const struct column relation = {
    COLUMN_NAME, .title = "RELATION",
    .help = "Its name with --names, else the database's OID and the relfilenode"};
static const struct column performer = {
    COLUMN_NAME, .title = "NAME",
    .help = "An I/O worker, or a block device by its major and minor number"};
static const struct column in_flight = {
    .name = "in_flight_avg", .title = "INFLT", .compute = get_depth, .unit = UNIT_LEVEL,
    .help = "Reads in flight here, averaged over elapsed time"};
static const struct column served = {
    .name = "served_reads", .title = "SERVED", .compute = get_served, .unit = UNIT_COUNT,
    .adds_up = true,
    .help = "Reads that a worker performed for anyone, or a device for the watched processes"};
static const struct column busy_share = {
    .name = "busy_ratio", .title = "BUSY%", .compute = get_busy_share, .unit = UNIT_RATIO,
    .help = "Share of elapsed time that the worker was busy"};
static const struct column service_time = {
    .name = "service_avg_us", .title = "EACH", .compute = get_service_us, .unit = UNIT_MICROSECONDS,
    .help = "Mean time that the worker or device took over one read"};
static const struct column device_bytes = {
    .metric = &metrics[METRIC_DEVICE_BYTES], .compute = get_device_bytes};
static const struct column device_merges = {
    .metric = &metrics[METRIC_DEVICE_MERGES], .compute = get_device_merges};
static const struct column calls = {.metric = &calls_metric};

#define METRIC METRIC_COLUMN

#define BACKEND_COLUMNS                                                                            \
    {METRIC(READS), 6}, {METRIC(READ_BYTES), 10}, {METRIC(DEPTH_AVG), 1}, {&trend, 5},             \
    {METRIC(DEPTH_MAX), 14}, {METRIC(DEPTH_AT_STALL_AVG), 11},                                     \
    {METRIC(BUFFER_HIT_RATIO), 7}, {METRIC(OS_CACHE_HIT_RATIO), 8},                                \
    {METRIC(PREFETCH_HIT_RATIO), 3}, {&stall_share_column, 2}, {METRIC(STALLS), 15},               \
    {METRIC(STALL_P99_US), 19}, {METRIC(LATENCY_P50_US), 13}, {METRIC(LATENCY_P99_US), 16},        \
    {METRIC(ACTIVE_MS), 17}, {METRIC(SUBMIT_MS), 21}, {METRIC(WORKER_QUEUE_MS), 22},               \
    {METRIC(DEVICE_DEPTH_AVG), 18}, {METRIC(DEVICE_BYTES), 20}, {METRIC(FORWARD_RATIO), 23},       \
    {METRIC(BACKWARD_RATIO), 24}, {&finding, 4}, {&statement, 0}

const struct view views[VIEW_COUNT] = {
    {
        .title = "Backends",
        .help = "A row for each process",
        .when_empty = "No backend has been seen yet.",
        .row_lists = {offsetof(struct snapshot, backends)},
        .default_sort = 1,
        .has_report_table = true, .report_table = BY_BACKEND,
        .columns = {{&pid, 0}, BACKEND_COLUMNS},
    },
    {
        .title = "Statements",
        .help = "A row for each statement, whoever ran it, kept after it has ended",
        .when_empty = "No statement has been seen yet.",
        .row_lists = {offsetof(struct snapshot, statements)},
        .default_sort = 1,
        .has_report_table = true, .report_table = BY_STATEMENT,
        .columns = {{&calls, 10}, BACKEND_COLUMNS},
    },
    {
        .title = "Relations",
        .help = "A row for each table or index that was read",
        .when_empty = "No relation has been read yet.",
        .row_lists = {offsetof(struct snapshot, relations)},
        .has_report_table = true, .report_table = BY_RELATION,
        .columns = {
            {METRIC(READS), 1}, {METRIC(READ_BYTES), 6}, {&in_flight, 4}, {&trend, 5},
            {METRIC(DEPTH_AT_STALL_AVG), 12}, {METRIC(BUFFER_HIT_RATIO), 8},
            {METRIC(OS_CACHE_HIT_RATIO), 7}, {METRIC(PREFETCH_HIT_RATIO), 3},
            {METRIC(STALL_MS), 2}, {METRIC(STALLS), 14}, {METRIC(LATENCY_P50_US), 10},
            {METRIC(LATENCY_P99_US), 15}, {METRIC(SYNC_READS), 16}, {METRIC(DEVICE_BYTES), 17},
            {METRIC(FORWARD_RATIO), 11}, {METRIC(BACKWARD_RATIO), 13}, {&relation, 0}},
    },
    {
        .title = "Workers, devices",
        .help = "A row for each I/O worker and each block device",
        .when_empty = "There are no I/O workers, and no read has reached a device yet.",
        .row_lists = {offsetof(struct snapshot, workers), offsetof(struct snapshot, devices)},
        .columns = {
            {&served, 1}, {&device_bytes, 5}, {&device_merges, 7}, {&in_flight, 2}, {&trend, 4},
            {&busy_share, 6}, {&service_time, 3}, {&performer, 0}},
    },
};
/* clang-format on */
