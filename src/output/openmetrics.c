/*
 * Figures by cluster and backend type. Where OpenMetrics and the Prometheus text format disagree
 * (a counter's TYPE line), this follows the latter, which is what node_exporter parses.
 */
#include "display.h"
#include "fields.h"
#include "observe.h"
#include "output.h"
#include "output_file.h"

#include <math.h>
#include <string.h>

#define MAX_GROUPS 128 /* and one more for the rest */
#define LEAST_BUCKET_US 16
#define BUCKET_GROWTH 4
#define BUCKET_COUNT 9
#define US_PER_SECOND 1e6
#define SECOND_DECIMALS 9

/* Summed from intervals, so that a counter never falls when a backend's row is retired. */
struct group {
    char *cluster; /* inert, like backend_type */
    char *backend_type;
    struct tally total;
    struct tally recent; /* since the previous exposition */
};

struct groups {
    struct group items[MAX_GROUPS + 1];
    size_t count;
};

static struct group *group_named(struct groups *groups, const char *cluster, const char *type)
{
    struct group *group = groups->items;
    for (; group < groups->items + groups->count; group++) {
        if (strcmp(group->backend_type, type) == 0 && strcmp(group->cluster, cluster) == 0)
            return group;
    }
    if (groups->count > MAX_GROUPS)
        return &groups->items[MAX_GROUPS];

    bool is_rest = groups->count++ == MAX_GROUPS;
    group->cluster = xstrdup(is_rest ? "(other)" : cluster);
    group->backend_type = xstrdup(is_rest ? "(other)" : type);
    return group;
}

static void add_backend(struct groups *groups, const struct row *row)
{
    char *cluster = inert_text(row->server ? row->server->data_directory : "");
    char *type = inert_text(row->server ? row->backend_type : "other");
    struct group *group = group_named(groups, cluster, type);
    free(cluster);
    free(type);

    tally_add(&group->total, &row->interval);
    tally_add(&group->recent, &row->interval);
    /* A gap hides a counter while it lasts, not for ever. */
    group->total.gaps = group->recent.gaps;
}

static void add_interval(void *groups, FILE *out, const struct snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->backends.count; i++) {
        const struct row *row = snapshot->backends.items[i];
        if (!row->exited || tally_is_active(&row->interval))
            add_backend(groups, row);
    }
}

static void write_quoted(FILE *out, const char *before, const char *text)
{
    char *inert = inert_text(text);
    fprintf(out, "%s\"", before);
    for (const char *at = inert; *at; at++) {
        if (*at == '"' || *at == '\\')
            fputc('\\', out);
        fputc(*at, out);
    }
    fputc('"', out);
    free(inert);
}

static void write_family(FILE *out, const char *name, const char *type, const char *help)
{
    fprintf(out, "# HELP pgiotop_%s %s\n# TYPE pgiotop_%s %s\n", name, help, name, type);
}

/* Leaves the braces open. */
static void open_sample(FILE *out, const char *name, const char *suffix, const struct group *group)
{
    fprintf(out, "pgiotop_%s%s", name, suffix);
    write_quoted(out, "{data_directory=", group->cluster);
    write_quoted(out, ",backend_type=", group->backend_type);
}

static void close_sample(FILE *out, double value, enum metric_unit unit)
{
    fputs("} ", out);
    if (unit == UNIT_MILLISECONDS || unit == UNIT_MICROSECONDS) {
        double unit_ns = unit == UNIT_MILLISECONDS ? NS_PER_MS : NS_PER_US;
        write_decimal(out, (uint64_t)fmin(round(value * unit_ns), 0x1p63), SECOND_DECIMALS);
    } else {
        write_number(out, value);
    }
    fputc('\n', out);
}

/* Prometheus wants base units: stall_ms becomes stall_seconds_total. */
static char *family_name(const struct metric *metric)
{
    bool is_time = metric->unit == UNIT_MILLISECONDS || metric->unit == UNIT_MICROSECONDS;
    size_t stem_length = strlen(metric->name) - (is_time ? strlen("_ms") : 0);
    return xformat("%.*s%s%s", (int)stem_length, metric->name, is_time ? "_seconds" : "",
                   metric->adds_up ? "_total" : "");
}

static void write_metric(FILE *out, const struct groups *groups, const struct metric *metric)
{
    char *name = family_name(metric);
    write_family(out, name, metric->adds_up ? "counter" : "gauge", metric->help);
    for (const struct group *group = groups->items; group < groups->items + groups->count;
         group++) {
        double value = metric_value(metric, metric->adds_up ? &group->total : &group->recent);
        if (isnan(value))
            continue;
        open_sample(out, name, "", group);
        close_sample(out, value, metric->unit);
    }
    free(name);
}

static void write_histogram(FILE *out, const char *name, const struct group *group,
                            enum histogram_id id)
{
    size_t count;
    struct bucket *buckets = histogram_buckets(id, &group->total, &count);
    size_t taken = 0;
    double weight = 0;
    double bound_us = LEAST_BUCKET_US;
    for (size_t i = 0; i <= BUCKET_COUNT; i++, bound_us *= BUCKET_GROWTH) {
        for (; taken < count && (i == BUCKET_COUNT || buckets[taken].high <= bound_us); taken++)
            weight += buckets[taken].weight;
        open_sample(out, name, "_bucket", group);
        fputs(i < BUCKET_COUNT ? ",le=\"" : ",le=\"+Inf", out);
        if (i < BUCKET_COUNT)
            write_number(out, bound_us / US_PER_SECOND);
        fputc('"', out);
        close_sample(out, weight, UNIT_COUNT);
    }
    free(buckets);

    /* Depth integrated over time is the sum of the latencies. */
    const struct counters *counters = &group->total.n;
    open_sample(out, name, "_sum", group);
    close_sample(out, ms_of(id == HISTOGRAM_STALL ? counters->stall_ns : counters->depth_area_ns),
                 UNIT_MILLISECONDS);
    open_sample(out, name, "_count", group);
    close_sample(out, weight, UNIT_COUNT);
}

static void write_histograms(FILE *out, const struct groups *groups, const char *name,
                             enum histogram_id id)
{
    write_family(out, name, "histogram", histogram_kinds[id].title);
    for (size_t i = 0; i < groups->count; i++) {
        if (!histogram_unknown_reason(id, &groups->items[i].total))
            write_histogram(out, name, &groups->items[i], id);
    }
}

static void write_servers(FILE *out, const struct snapshot *snapshot)
{
    write_family(out, "server_info", "gauge", "A running cluster that is watched.");
    for (size_t i = 0; i < snapshot->server_count; i++) {
        const struct server_record *server = snapshot->servers[i];
        if (server->head.flags & SERVER_STOPPED)
            continue;
        fprintf(out, "pgiotop_server_info{pid=\"%u\"", server->head.pid);
        write_quoted(out, ",data_directory=", server->data_directory);
        write_quoted(out, ",version=", server->version);
        write_quoted(out, ",io_method=", io_method_name(server));
        close_sample(out, 1, UNIT_COUNT);
    }
}

static void write_own_counter(FILE *out, const char *name, const char *help, uint64_t units,
                              unsigned decimals)
{
    write_family(out, name, "counter", help);
    fprintf(out, "pgiotop_%s ", name);
    write_decimal(out, units, decimals);
    fputc('\n', out);
}

static void write_exposition(void *context, FILE *out, const struct snapshot *snapshot)
{
    struct groups *groups = context;
    const struct observer_cost *cost = &snapshot->total_cost;
    write_own_counter(out, "lost_events_total", "Events lost, which leave most figures partial.",
                      cost->lost_events, 0);
    write_own_counter(out, "observer_cpu_seconds_total", "CPU time of the pgiotop process.",
                      cost->own_cpu_ns, SECOND_DECIMALS);
    write_own_counter(out, "observer_probe_seconds_total", "Estimated CPU time in the probes.",
                      cost->probe_cost_ns, SECOND_DECIMALS);
    write_servers(out, snapshot);
    FOR_EACH_METRIC (metric)
        write_metric(out, groups, metric);
    write_histograms(out, groups, "stall_duration_seconds", HISTOGRAM_STALL);
    write_histograms(out, groups, "latency_seconds", HISTOGRAM_LATENCY);
    fputs("# EOF\n", out);

    for (size_t i = 0; i < groups->count; i++)
        tally_clear(&groups->items[i].recent);
}

static int replace_file(const char *path, struct groups *groups, const struct snapshot *snapshot)
{
    struct text_builder content;
    text_begin(&content);
    write_exposition(groups, content.out, snapshot);
    text_end(&content);
    int result = output_replace(path, content.text, content.length);
    free(content.text);
    return result;
}

static int keep_file_fresh(const struct options *options, struct groups *groups)
{
    struct session *session = session_open(options, NULL);
    if (!session)
        return EXIT_FAILURE;

    /* The first write finds a bad path before COMMAND starts. A replay needs only the last. */
    const char *path = options->output_path;
    bool live = !options->capture_path;
    bool failed = live && replace_file(path, groups, session_snapshot(session)) < 0;
    while (!failed && observe_next_interval(session)) {
        add_interval(groups, NULL, session_snapshot(session));
        failed = live && replace_file(path, groups, session_snapshot(session)) < 0;
    }
    if (!live)
        failed = replace_file(path, groups, session_snapshot(session)) < 0;

    int status = session_close(session);
    return failed && status == EXIT_SUCCESS ? EXIT_FAILURE : status;
}

/* A stream can hold only one exposition. */
static int write_once(const struct options *options, struct groups *groups)
{
    if (!options->capture_path && !options->duration_ns && !options->interval_count &&
        !options->child_argv)
        remark("the metrics come when watching ends; -o FILE gets them each interval");
    struct writer writer = {.interval = add_interval, .end = write_exposition, .context = groups};
    return observe(options, &writer);
}

int export_openmetrics(const struct options *options)
{
    struct groups *groups = xalloc(1, sizeof(*groups));
    bool to_file = options->output_path && strcmp(options->output_path, "-") != 0;
    int status = to_file ? keep_file_fresh(options, groups) : write_once(options, groups);

    for (struct group *group = groups->items; group < groups->items + groups->count; group++) {
        free(group->cluster);
        free(group->backend_type);
        tally_free(&group->total);
        tally_free(&group->recent);
    }
    free(groups);
    return status;
}
