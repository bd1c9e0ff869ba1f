/* top -b: each interval, a line for the total and one for each active backend. */
#include "display.h"
#include "fields.h"
#include "findings.h"
#include "observe.h"
#include "output.h"

#include <inttypes.h>
#include <string.h>

#define STATEMENT_BYTES 100

static const enum metric_id columns[] = {
    METRIC_READS,
    METRIC_READ_BYTES,
    METRIC_BUFFER_HIT_RATIO,
    METRIC_OS_CACHE_HIT_RATIO,
    METRIC_PREFETCH_HIT_RATIO,
    METRIC_DEPTH_AVG,
    METRIC_DEPTH_MAX,
    METRIC_DEPTH_AT_STALL_AVG,
    METRIC_STALLS,
    METRIC_STALL_MS,
    METRIC_LATENCY_P50_US,
};

/* As " %7s" would, at a fraction of its cost. */
static void write_cell(FILE *out, const char *text)
{
    static const char blanks[] = "        ";
    fputs_unlocked(blanks + MIN(strlen(text), sizeof(blanks) - 2), out);
    fputs_unlocked(text, out);
}

static void write_header(void *context, FILE *out)
{
    fprintf(out, "%-24s %7s", "TIME", "PID");
    for (size_t i = 0; i < LENGTH_OF(columns); i++)
        write_cell(out, metrics[columns[i]].title);
    fprintf(out, " %-19s %s\n", "FINDING", "BACKEND");
}

static void write_figures(FILE *out, const struct snapshot *snapshot, const struct tally *tally)
{
    for (size_t i = 0; i < LENGTH_OF(columns); i++)
        write_cell(out, display_metric(columns[i], tally).text);
    struct findings findings;
    findings_diagnose(&findings, snapshot, tally);
    fprintf(out, " %-19s ", tally_is_active(tally) ? findings.items[0].id : "-");
}

static void write_backend(FILE *out, const struct row *row)
{
    char *type = inert_text(row->backend_type);
    fputs(type, out);
    free(type);
    if (row->statement && row->statement->query) {
        char *query = inert_excerpt(row->statement->query, STATEMENT_BYTES);
        fprintf(out, ": %s", query);
        free(query);
    }
    fputc('\n', out);
}

static void write_interval(void *context, FILE *out, const struct snapshot *snapshot)
{
    struct field_text time = format_time(snapshot, snapshot->now_ns);
    size_t active_count = 0;
    for (size_t i = 0; i < snapshot->backends.count; i++) {
        const struct row *row = snapshot->backends.items[i];
        if (!tally_is_active(&row->interval))
            continue;
        active_count++;
        fprintf(out, row->is_other ? "%s   other" : "%s %7u", time.text, row->pid);
        write_figures(out, snapshot, &row->interval);
        write_backend(out, row);
    }

    fprintf(out, "%s %7s", time.text, "all");
    write_figures(out, snapshot, &snapshot->all->interval);
    fprintf(out, "%zu active", active_count);
    if (snapshot->interval_cost.lost_events)
        fprintf(out, ", partial: %" PRIu64 " events lost", snapshot->interval_cost.lost_events);
    fputc('\n', out);
}

int write_plain_lines(const struct options *options)
{
    return observe(options, &(struct writer){.begin = write_header, .interval = write_interval});
}
