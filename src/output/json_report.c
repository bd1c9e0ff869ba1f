/* Rows are built and written one at a time, so memory does not grow with their number. */
#include "fields.h"
#include "json_values.h"
#include "observe.h"
#include "output.h"

static json_t *diagnose(const struct snapshot *snapshot, const struct row *row)
{
    struct findings findings;
    findings_diagnose(&findings, snapshot, &row->total);
    return json_of_findings(&findings, NULL);
}

static json_t *json_of_backend(const struct snapshot *snapshot, const struct row *row)
{
    json_t *settings = json_object();
    for (size_t i = 0; i < SESSION_SETTING_COUNT; i++)
        json_put(settings, session_settings[i].of_server.name,
                 json_of_number(session_setting_value(&session_settings[i], &row->total)));
    json_t *object = json_of_row(row);
    json_put(object, "settings", settings);
    return object;
}

static json_t *json_of_statement(const struct snapshot *snapshot, const struct row *row)
{
    json_t *object = json_of_backend(snapshot, row);
    json_put(object, "findings", diagnose(snapshot, row));
    return object;
}

static json_t *json_of_worker(const struct snapshot *snapshot, const struct row *row)
{
    json_t *object = json_object();
    json_put(object, "pid", row->is_other ? json_null() : json_integer(row->pid));
    json_put(object, "served_reads", json_of_number((double)row->total.n.served_reads));
    json_put(object, "busy_ms", json_of_number(ms_of(row->total.n.serving_ns)));
    return object;
}

static json_t *json_of_plain_row(const struct snapshot *snapshot, const struct row *row)
{
    return json_of_row(row);
}

static void write_member(FILE *out, const char *name, json_t *value)
{
    fprintf(out, ",\n \"%s\": ", name);
    json_write(out, value, 0);
}

static void write_rows(FILE *out, const char *name, const struct snapshot *snapshot,
                       const struct rows *rows,
                       json_t *(*convert)(const struct snapshot *, const struct row *))
{
    const char *separator = "\n  ";
    fprintf(out, ",\n \"%s\": [", name);
    for (size_t i = 0; i < rows->count && !ferror(out); i++) {
        if (!row_is_reported(rows->items[i], &rows->items[i]->total))
            continue;
        fputs(separator, out);
        json_write(out, convert(snapshot, rows->items[i]), 0);
        separator = ",\n  ";
    }
    fputc(']', out);
}

static void write_report(void *context, FILE *out, const struct snapshot *snapshot)
{
    fprintf(out, "{\"schema\": %d", JSON_SCHEMA);

    json_t *window = json_of_window(snapshot);
    const char *name;
    json_t *value;
    json_object_foreach (window, name, value)
        write_member(out, name, json_incref(value));
    json_decref(window);

    write_member(out, "total", json_of_row(snapshot->all));
    write_rows(out, "backends", snapshot, &snapshot->backends, json_of_backend);
    write_rows(out, "statements", snapshot, &snapshot->statements, json_of_statement);
    write_rows(out, "relations", snapshot, &snapshot->relations, json_of_plain_row);
    write_rows(out, "workers", snapshot, &snapshot->workers, json_of_worker);
    write_rows(out, "devices", snapshot, &snapshot->devices, json_of_plain_row);
    write_member(out, "findings", diagnose(snapshot, snapshot->all));
    fputs("}\n", out);
}

int report_json(const struct options *options)
{
    return observe(options, &(struct writer){.end = write_report});
}
