/* RFC 4180 with line feeds. Texts are always quoted, so a bare empty cell is an unknown value. */
#include "display.h"
#include "fields.h"
#include "observe.h"
#include "output.h"

#include <math.h>
#include <string.h>

static void write_text_cell(FILE *out, const char *text)
{
    if (!text)
        return;
    char *inert = inert_text(text);
    putc_unlocked('"', out);

    /* A spreadsheet would run such a cell as a formula. */
    char first = inert[strspn(inert, " ")];
    if (first && strchr("=+-@", first))
        putc_unlocked('\'', out);

    for (const char *at = inert; *at; at++) {
        if (*at == '"')
            putc_unlocked('"', out);
        putc_unlocked(*at, out);
    }
    putc_unlocked('"', out);
    free(inert);
}

static void write_number_cell(FILE *out, double value)
{
    if (isfinite(value))
        write_number(out, value);
    putc_unlocked(',', out);
}

static void write_header(FILE *out, enum row_kind kind)
{
    for (const struct key_column *column = key_columns(kind); column->name; column++)
        fprintf(out, "%s,", column->name);
    if (kind == ROW_STATEMENT)
        fprintf(out, "%s,", calls_metric.name);
    FOR_EACH_METRIC (metric)
        fprintf(out, "%s,", metric->name);
    fputs("partial\n", out);
}

static void write_row(FILE *out, const struct row *row, const struct tally *tally)
{
    for (const struct key_column *column = key_columns(row->kind); column->name; column++) {
        if (column->text)
            write_text_cell(out, column->text(row));
        write_number_cell(out, column->number ? column->number(row) : NAN);
    }
    if (row->kind == ROW_STATEMENT)
        write_number_cell(out, metric_value(&calls_metric, tally));
    FOR_EACH_METRIC (metric)
        write_number_cell(out, metric_value(metric, tally));
    fputs_unlocked(tally_is_partial(tally) ? "1\n" : "0\n", out);
}

static void write_table(FILE *out, enum row_kind kind, const struct rows *rows, bool cumulative)
{
    write_header(out, kind);
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = rows->items[i];
        const struct tally *tally = cumulative ? &row->total : &row->interval;
        if (row_is_reported(row, tally))
            write_row(out, row, tally);
    }
}

static void write_histogram(FILE *out, enum histogram_id id, const struct tally *tally)
{
    fprintf(out, "low,high,%s\n", histogram_kinds[id].weight_name);
    const char *reason = histogram_unknown_reason(id, tally);
    if (reason) {
        remark("%s is unknown: %s", histogram_kinds[id].name, reason);
        return;
    }
    if (tally_is_partial(tally))
        remark("%s is partial: events were lost", histogram_kinds[id].name);

    size_t count;
    struct bucket *buckets = histogram_buckets(id, tally, &count);
    for (size_t i = 0; i < count; i++) {
        write_number_cell(out, buckets[i].low);
        write_number_cell(out, buckets[i].high);
        write_number(out, buckets[i].weight);
        putc_unlocked('\n', out);
    }
    free(buckets);
}

void write_csv_rows(FILE *out, const struct snapshot *snapshot, enum table_by by, bool cumulative)
{
    const struct tally *all = cumulative ? &snapshot->all->total : &snapshot->all->interval;
    switch (by) {
    case BY_BACKEND:
        write_table(out, ROW_BACKEND, &snapshot->backends, cumulative);
        break;
    case BY_STATEMENT:
        write_table(out, ROW_STATEMENT, &snapshot->statements, cumulative);
        break;
    case BY_RELATION:
        write_table(out, ROW_RELATION, &snapshot->relations, cumulative);
        break;
    case BY_DEPTH:
        write_histogram(out, HISTOGRAM_DEPTH, all);
        break;
    case BY_STALL:
        write_histogram(out, HISTOGRAM_STALL, all);
        break;
    case BY_LATENCY:
        write_histogram(out, HISTOGRAM_LATENCY, all);
        break;
    }
}

static void write_report(void *context, FILE *out, const struct snapshot *snapshot)
{
    write_csv_rows(out, snapshot, *(enum table_by *)context, true);
}

int report_csv(const struct options *options)
{
    enum table_by by = options->by;
    return observe(options, &(struct writer){.end = write_report, .context = &by});
}

static void begin_series(void *context, FILE *out)
{
    fputs("time,interval_ms,", out);
    write_header(out, ROW_BACKEND);
}

static void write_interval(void *context, FILE *out, const struct snapshot *snapshot)
{
    struct field_text time = format_time(snapshot, snapshot->now_ns);
    for (size_t i = 0; i < snapshot->backends.count; i++) {
        const struct row *row = snapshot->backends.items[i];
        if (!tally_is_active(&row->interval))
            continue;
        fputs_unlocked(time.text, out);
        putc_unlocked(',', out);
        write_number_cell(out, ms_of(snapshot->interval_ns));
        write_row(out, row, &row->interval);
    }
}

int export_csv(const struct options *options)
{
    return observe(options, &(struct writer){.begin = begin_series, .interval = write_interval});
}
