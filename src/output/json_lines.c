/* Numbers are written directly: a Jansson object for each row cannot keep up with 10 ms. */
#include "fields.h"
#include "json_values.h"
#include "observe.h"
#include "output.h"

#include <math.h>

static void write_key(FILE *out, const char *name)
{
    fputs_unlocked(",\"", out);
    fputs_unlocked(name, out);
    fputs_unlocked("\":", out);
}

static void write_member(FILE *out, const char *name, double value)
{
    write_key(out, name);
    if (isfinite(value))
        write_number(out, value);
    else
        fputs_unlocked("null", out);
}

static void write_row(FILE *out, const struct row *row)
{
    for (const struct key_column *column = key_columns(row->kind); column->name; column++) {
        if (column->number) {
            write_member(out, column->name, column->number(row));
        } else {
            write_key(out, column->name);
            json_write(out, json_of_text(column->text(row)), 0);
        }
    }
    FOR_EACH_METRIC (metric)
        write_member(out, metric->name, metric_value(metric, &row->interval));
    write_key(out, "partial");
    fputs_unlocked(tally_is_partial(&row->interval) ? "true}\n" : "false}\n", out);
}

static void write_interval(void *context, FILE *out, const struct snapshot *snapshot)
{
    struct field_text time = format_time(snapshot, snapshot->now_ns);
    for (size_t i = 0; i < snapshot->backends.count; i++) {
        const struct row *row = snapshot->backends.items[i];
        if (!tally_is_active(&row->interval))
            continue;
        fprintf(out, "{\"time\":\"%s\"", time.text);
        write_member(out, "interval_ms", ms_of(snapshot->interval_ns));
        write_row(out, row);
    }
}

int export_json_lines(const struct options *options)
{
    return observe(options, &(struct writer){.interval = write_interval});
}
