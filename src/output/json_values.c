#include "json_values.h"
#include "display.h"
#include "fields.h"

#include <math.h>

#define LARGEST_EXACT_INTEGER 0x1p53

static json_t *checked(json_t *value)
{
    if (!value)
        out_of_memory();
    return value;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) < 0)
        out_of_memory();
}

void json_push(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) < 0)
        out_of_memory();
}

void json_write(FILE *out, json_t *value, size_t flags)
{
    /* A failed write shows in the stream's error flag. */
    json_dumpf(checked(value), out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    json_decref(value);
}

json_t *json_of_number(double value)
{
    if (!isfinite(value))
        return json_null();
    if (value == floor(value) && fabs(value) <= LARGEST_EXACT_INTEGER)
        return json_integer((json_int_t)value);
    return json_real(round(value * 1e6) / 1e6);
}

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    char *inert = inert_text(text);
    json_t *value = json_string_nocheck(inert);
    free(inert);
    return value;
}

json_t *json_of_findings(const struct findings *findings, const struct findings *except)
{
    json_t *list = json_array();
    for (size_t i = 0; i < findings->count; i++) {
        const struct finding *finding = &findings->items[i];
        if (except && findings_include(except, finding->id))
            continue;
        json_t *object = json_object();
        json_put(object, "id", json_of_text(finding->id));
        json_put(object, "summary", json_of_text(finding->summary));
        json_put(object, "evidence", json_of_text(finding->evidence));
        json_put(object, "advice", json_of_text(finding->advice));
        json_put(object, "cost_ms", json_of_number(finding->cost_ms));
        if (!isnan(finding->period_blocks))
            json_put(object, "period_blocks", json_of_number(finding->period_blocks));
        json_push(list, object);
    }
    return list;
}

static json_t *json_of_histogram(enum histogram_id id, const struct tally *tally)
{
    size_t count;
    struct bucket *buckets = histogram_buckets(id, tally, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *object = json_object();
        json_put(object, "low", json_of_number(buckets[i].low));
        json_put(object, "high", json_of_number(buckets[i].high));
        json_put(object, histogram_kinds[id].weight_name, json_of_number(buckets[i].weight));
        json_push(list, object);
    }
    free(buckets);
    return list;
}

static void put_metric(json_t *object, json_t *unknown, const struct metric *metric,
                       const struct tally *tally)
{
    double value = metric_value(metric, tally);
    json_put(object, metric->name, json_of_number(value));
    if (isnan(value))
        json_put(unknown, metric->name, json_of_text(metric_unknown_reason(metric, tally)));
}

static void put_unknown(json_t *object, json_t *unknown, const char *name, const char *reason)
{
    json_put(object, name, json_null());
    json_put(unknown, name, json_of_text(reason));
}

static void put_budget(json_t *object, json_t *unknown, const struct tally *tally)
{
    struct time_budget budget = time_budget_of(tally);
    const char *reason = gap_reason(
        tally->gaps & (metrics[METRIC_STALL_MS].spoiled_by | metrics[METRIC_ACTIVE_MS].spoiled_by));
    if (reason) {
        put_unknown(object, unknown, "time_budget", reason);
    } else {
        json_t *parts = json_object();
        for (size_t part = 0; part < BUDGET_PARTS; part++)
            json_put(parts, budget_labels[part].name, json_of_number(budget.part_ms[part]));
        json_put(object, "time_budget", parts);
    }

    const char *hidden = "hidden_from_explain_ms";
    if (isnan(budget.hidden_from_explain_ms))
        put_unknown(object, unknown, hidden, reason ? reason : gap_reason(GAP_NOT_POSTGRES));
    else
        json_put(object, hidden, json_of_number(budget.hidden_from_explain_ms));
}

static void put_process_figures(json_t *object, json_t *unknown, const struct row *row)
{
    const struct tally *tally = &row->total;
    if (row->kind == ROW_STATEMENT)
        put_metric(object, unknown, &calls_metric, tally);
    FOR_EACH_METRIC (metric)
        put_metric(object, unknown, metric, tally);

    for (enum histogram_id id = 0; id < HISTOGRAM_COUNT; id++) {
        const char *name = histogram_kinds[id].name;
        const char *reason = histogram_unknown_reason(id, tally);
        if (reason)
            put_unknown(object, unknown, name, reason);
        else
            json_put(object, name, json_of_histogram(id, tally));
    }
    put_budget(object, unknown, tally);
}

json_t *json_of_row(const struct row *row)
{
    json_t *object = json_object();
    json_t *unknown = json_object();
    for (const struct key_column *column = key_columns(row->kind); column->name; column++) {
        json_put(object, column->name,
                 column->text ? json_of_text(column->text(row))
                              : json_of_number(column->number(row)));
    }

    if (row->kind == ROW_DEVICE) {
        for (size_t id = METRIC_DEVICE_READS; id <= METRIC_DEVICE_MERGES; id++)
            put_metric(object, unknown, &metrics[id], &row->total);
    } else {
        put_process_figures(object, unknown, row);
    }
    json_put(object, "partial", json_boolean(tally_is_partial(&row->total)));
    json_put(object, "unknown", unknown);
    return object;
}

static json_t *json_of_server(const struct server_record *server)
{
    json_t *object = json_object();
    json_put(object, "pid", json_integer(server->head.pid));
    json_put(object, "version", json_of_text(server->version[0] ? server->version : NULL));
    json_put(object, "io_method", json_of_text(io_method_name(server)));
    json_put(object, "build_id", json_of_text(server->build_id[0] ? server->build_id : NULL));
    json_put(object, "data_directory", json_of_text(server->data_directory));
    json_put(object, "stopped", json_boolean(server->head.flags & SERVER_STOPPED));
    json_put(object, "restarted", json_boolean(server->head.flags & SERVER_RESTARTED));
    for (size_t i = 0; i < SETTING_COUNT; i++) {
        const struct setting *setting = &numeric_settings[i];
        json_put(object, setting->name, json_of_number(setting_value(setting, &server->settings)));
    }

    json_t *gaps = json_array();
    for (uint32_t rest = server->gaps; rest; rest &= rest - 1)
        json_push(gaps, json_of_text(gap_reason(rest)));
    json_put(object, "gaps", gaps);
    return object;
}

json_t *json_of_window(const struct snapshot *snapshot)
{
    const struct window_record *window = &snapshot->window;
    json_t *object = json_object();
    json_put(object, "lost_events", json_of_number((double)snapshot->total_cost.lost_events));
    json_put(object, "started", json_of_text(format_time(snapshot, window->head.time_ns).text));
    json_put(object, "window_ms", json_of_number(ms_of(snapshot_window_ns(snapshot))));
    json_put(object, "kernel", json_of_text(window->kernel_release));
    json_put(object, "machine", json_of_text(window->machine));

    json_t *observer = json_object();
    json_put(observer, "version", json_of_text(window->pgiotop_version));
    json_put(observer, "cpu_ms", json_of_number(ms_of(snapshot->total_cost.own_cpu_ns)));
    json_put(observer, "probe_cost_ms", json_of_number(ms_of(snapshot->total_cost.probe_cost_ns)));
    json_put(observer, "deep", json_boolean(window->head.flags & WINDOW_DEEP));
    json_put(observer, "literals", json_boolean(window->head.flags & WINDOW_LITERALS));
    json_put(object, "observer", observer);

    json_t *servers = json_array();
    for (size_t i = 0; i < snapshot->server_count; i++)
        json_push(servers, json_of_server(snapshot->servers[i]));
    json_put(object, "servers", servers);
    return object;
}
