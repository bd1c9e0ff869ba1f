#include "diff.h"
#include "fields.h"
#include "json_values.h"

/* Figures for each block can be tiny, so unlike the others they are not rounded. */
static json_t *json_of_quotient(double value)
{
    json_t *number = json_real(value);
    return number ? number : json_null();
}

static json_t *json_of_pair(json_t *before, json_t *after)
{
    json_t *object = json_object();
    json_put(object, side_names[BEFORE], before);
    json_put(object, side_names[AFTER], after);
    return object;
}

static json_t *json_of_run(const struct run *run)
{
    json_t *object = json_object();
    json_put(object, "path", json_of_text(run->path));
    json_put(object, "started", json_of_text(format_unix_time(run->window.unix_time_ns).text));
    json_put(object, "window_ms", json_of_number(ms_of(run->window_ns)));
    json_put(object, "lost_events", json_of_number((double)run->lost_events));
    json_put(object, "blocks", json_of_number(run->blocks));
    json_put(object, "blocks_per_call", json_of_quotient(run_blocks_per_call(run)));
    json_put(object, "total", json_of_row(&(struct row){.kind = ROW_TOTAL, .total = run->total}));
    json_put(object, "findings", json_of_findings(&run->findings, NULL));
    return object;
}

static json_t *json_of_metrics(const struct run runs[SIDES])
{
    json_t *object = json_object();
    FOR_EACH_METRIC (metric) {
        json_t *pair = json_of_pair(json_of_number(metric_value(metric, &runs[BEFORE].total)),
                                    json_of_number(metric_value(metric, &runs[AFTER].total)));
        if (metric->adds_up)
            json_put(pair, "per_block",
                     json_of_pair(json_of_quotient(run_figure(&runs[BEFORE], metric)),
                                  json_of_quotient(run_figure(&runs[AFTER], metric))));
        json_put(object, metric->name, pair);
    }
    return object;
}

static json_t *json_of_settings(const struct run runs[SIDES])
{
    struct changed_setting changes[MAX_CHANGED_SETTINGS];
    size_t count = changed_settings(runs, changes);
    json_t *object = json_object();
    for (const struct changed_setting *change = changes; change < changes + count; change++) {
        const char *before = change->values[BEFORE], *after = change->values[AFTER];
        json_put(object, change->name,
                 json_of_pair(json_of_text(before[0] ? before : NULL),
                              json_of_text(after[0] ? after : NULL)));
    }
    return object;
}

static json_t *json_of_statements(const struct run runs[SIDES])
{
    size_t count;
    struct statement_pair *pairs = pair_statements(runs, &count);
    json_t *list = json_array();
    for (const struct statement_pair *pair = pairs; pair < pairs + count; pair++) {
        json_t *object = json_object();
        json_put(object, "query", json_of_text(pair->query));
        json_put(object, "blocks_per_call",
                 json_of_pair(json_of_quotient(pair->blocks_per_call[BEFORE]),
                              json_of_quotient(pair->blocks_per_call[AFTER])));
        json_push(list, object);
    }
    free(pairs);
    return list;
}

void write_diff_json(FILE *out, const struct run runs[SIDES], const struct verdict *verdict)
{
    json_t *findings = json_object();
    json_put(findings, "appeared", json_of_findings(&runs[AFTER].findings, &runs[BEFORE].findings));
    json_put(findings, "went", json_of_findings(&runs[BEFORE].findings, &runs[AFTER].findings));

    json_t *object = json_object();
    json_put(object, "schema", json_integer(JSON_SCHEMA));
    json_put(object, "regression",
             verdict->outcome == OUTCOME_UNKNOWN
                 ? json_null()
                 : json_boolean(verdict->outcome == OUTCOME_REGRESSION));
    json_put(object, "reason", json_of_text(verdict->reason));
    json_put(object, "findings", findings);
    json_put(object, "settings", json_of_settings(runs));
    json_put(object, "metrics", json_of_metrics(runs));
    json_put(object, "statements", json_of_statements(runs));
    for (enum side side = BEFORE; side < SIDES; side++)
        json_put(object, side_names[side], json_of_run(&runs[side]));
    json_write(out, object, JSON_INDENT(1));
    fputc('\n', out);
}
