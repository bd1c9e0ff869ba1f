/* What the text and HTML reports say, and in which order. */
#include "display.h"
#include "fields.h"
#include "observe.h"
#include "output.h"
#include "page.h"
#include "plot_data.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define LISTED_ROWS 10
#define STATEMENT_BYTES 560
#define ROW_COLUMNS 7
#define ROW_ALIGNMENT "lrrrrrrr"

static const enum metric_id process_columns[ROW_COLUMNS] = {
    METRIC_ACTIVE_MS,          METRIC_READS,  METRIC_PREFETCH_HIT_RATIO, METRIC_DEPTH_AVG,
    METRIC_DEPTH_AT_STALL_AVG, METRIC_STALLS, METRIC_STALL_MS,
};

static const enum metric_id relation_columns[ROW_COLUMNS] = {
    METRIC_READS,    METRIC_READ_BYTES,    METRIC_PREFETCH_HIT_RATIO, METRIC_STALLS,
    METRIC_STALL_MS, METRIC_FORWARD_RATIO, METRIC_BACKWARD_RATIO,
};

static struct short_text display_duration(uint64_t duration_ns)
{
    return display_value(ms_of(duration_ns), UNIT_MILLISECONDS);
}

static bool is_setting(const struct setting *setting, const char *name)
{
    return strcmp(setting->name, name) == 0;
}

/* In the words of postgresql.conf, and only what bears on this server's reads. */
static void write_setting(FILE *out, const struct setting *setting,
                          const struct server_record *server)
{
    double value = setting_value(setting, &server->settings);
    bool beside_the_point =
        (is_setting(setting, "io_workers") && server->settings.io_method != IO_METHOD_WORKER) ||
        (is_setting(setting, "block_bytes") && value == block_bytes_of(NULL)) ||
        is_setting(setting, "max_backends");
    if (isnan(value) || beside_the_point)
        return;
    if (is_setting(setting, "io_direct_flags"))
        fputs(uses_direct_io(server) ? " debug_io_direct=data" : "", out);
    else if (is_setting(setting, "shared_buffers"))
        fprintf(out, " %s=%s", setting->name,
                display_value(value * block_bytes_of(server), UNIT_BYTES).text);
    else
        fprintf(out, " %s=%d", setting->name, (int)value);
}

static void describe_server(const struct page *page, const struct server_record *server)
{
    page_say(page, PARAGRAPH_PLAIN, "PostgreSQL %s (PID %u) in %s", server->version,
             server->head.pid, server->data_directory);

    struct text_builder settings;
    text_begin(&settings);
    for (size_t i = 0; i < SETTING_COUNT; i++)
        write_setting(settings.out, &numeric_settings[i], server);
    page_say(page, PARAGRAPH_DETAIL, "io_method=%s%s", io_method_name(server), text_end(&settings));
    free(settings.text);
    if (server->head.flags & SERVER_RESTARTED)
        page_say(page, PARAGRAPH_DETAIL, "It restarted, and its first moments were missed.");
}

static void describe_observer(const struct page *page, const struct snapshot *snapshot)
{
    const struct observer_cost *cost = &snapshot->total_cost;
    page_say(page, PARAGRAPH_PLAIN,
             "Lost events: %" PRIu64 ". Own cost: %s of CPU, about %s in probes%s.",
             cost->lost_events, display_duration(cost->own_cpu_ns).text,
             display_duration(cost->probe_cost_ns).text,
             snapshot->window.head.flags & WINDOW_DEEP ? " (--deep slows cached scans)" : "");
    if (cost->lost_events)
        page_say(page, PARAGRAPH_LEAD,
                 "Events were lost, so the figures are partial. Only reads, bytes, blocks and "
                 "stall time, by backend and in total, are exact.");
}

static void describe_window(const struct page *page, const struct snapshot *snapshot)
{
    const struct window_record *window = &snapshot->window;
    page_say(page, PARAGRAPH_PLAIN, "%s from %s, Linux %s %s",
             display_duration(snapshot_window_ns(snapshot)).text,
             format_time(snapshot, window->head.time_ns).text, window->kernel_release,
             window->machine);
    for (size_t i = 0; i < snapshot->server_count; i++)
        describe_server(page, snapshot->servers[i]);
    describe_observer(page, snapshot);
}

static void write_totals(const struct page *page, const struct tally *total)
{
    const size_t row_count = (METRIC_COUNT + 1) / 2;
    struct grid grid = {.alignment = "lrllr"};
    for (size_t id = 0; id < row_count; id++) {
        grid_add(&grid, metrics[id].name);
        grid_add(&grid, display_metric(id, total).text);
        if (id + row_count == METRIC_COUNT)
            break;
        grid_add(&grid, "");
        grid_add(&grid, metrics[id + row_count].name);
        grid_add(&grid, display_metric(id + row_count, total).text);
    }
    page_heading(page, "Totals");
    page_grid(page, &grid);
}

static void write_durations(const struct page *page, enum histogram_id id,
                            const struct tally *total)
{
    struct chart chart = {
        .title = histogram_kinds[id].title, .series_count = 1, .unit = UNIT_COUNT};
    struct bucket *buckets = histogram_buckets(id, total, &chart.bar_count);
    for (size_t i = 0; i < chart.bar_count; i++) {
        snprintf(chart.bars[i].label, sizeof(chart.bars[i].label), "%s-%s",
                 display_value(buckets[i].low, UNIT_MICROSECONDS).text,
                 display_value(buckets[i].high, UNIT_MICROSECONDS).text);
        chart.bars[i].values[0] = buckets[i].weight;
    }
    free(buckets);
    if (chart.bar_count > 0 && !histogram_unknown_reason(id, total))
        page->format->chart(page->out, &chart);
}

static void write_charts(const struct page *page, const struct tally *total)
{
    page_heading(page, "Time");
    page_say(page, PARAGRAPH_PLAIN, "Active for %s in all.",
             display_metric(METRIC_ACTIVE_MS, total).text);
    char *hidden = describe_hidden_waiting(total);
    if (hidden)
        page_say(page, PARAGRAPH_PLAIN, "%s", hidden);
    free(hidden);

    struct chart budget = {.series_count = 1};
    chart_of_budgets(&budget, &total);
    page->format->chart(page->out, &budget);
    if (!histogram_unknown_reason(HISTOGRAM_DEPTH, total)) {
        struct chart depths = {.series_count = 1};
        chart_of_depths(&depths, &total);
        page->format->chart(page->out, &depths);
    }
    write_durations(page, HISTOGRAM_STALL, total);
    write_durations(page, HISTOGRAM_LATENCY, total);
}

static struct grid grid_with_titles(const char *first, const enum metric_id *columns)
{
    struct grid grid = {.alignment = ROW_ALIGNMENT, .has_header = true};
    grid_add(&grid, first);
    for (size_t i = 0; i < ROW_COLUMNS; i++)
        grid_add(&grid, metrics[columns[i]].title);
    return grid;
}

static void add_figures(struct grid *grid, const enum metric_id *columns, const struct tally *tally)
{
    for (size_t i = 0; i < ROW_COLUMNS; i++)
        grid_add(grid, display_metric(columns[i], tally).text);
}

/* The heading comes only if there are rows. The caller frees the list's items pointer. */
static struct rows open_list(const struct page *page, const char *title, const struct rows *rows)
{
    struct rows ranked = rank_rows(rows, compare_by_waiting);
    if (ranked.count > 0)
        page_heading(page, title);
    if (ranked.count > LISTED_ROWS) {
        page_say(page, PARAGRAPH_PLAIN, "The %d of %zu that spent longest on reads.", LISTED_ROWS,
                 ranked.count);
        ranked.count = LISTED_ROWS;
    }
    return ranked;
}

static void write_table(const struct page *page, const char *title, const char *first_column,
                        const struct rows *rows, const enum metric_id *columns)
{
    struct rows listed = open_list(page, title, rows);
    if (listed.count > 0) {
        struct grid grid = grid_with_titles(first_column, columns);
        for (size_t i = 0; i < listed.count; i++) {
            char *label = row_label(listed.items[i]);
            grid_add(&grid, label);
            free(label);
            add_figures(&grid, columns, &listed.items[i]->total);
        }
        page_grid(page, &grid);
    }
    free(listed.items);
}

/* Else a reader would take the server's values, at the top, for those in force. */
static void describe_session(const struct page *page, const struct server_record *server,
                             const struct tally *tally)
{
    for (size_t i = 0; server && i < SESSION_SETTING_COUNT; i++) {
        const struct setting *setting = &session_settings[i].of_server;
        double value = session_setting_value(&session_settings[i], tally);
        if (islessgreater(value, setting_value(setting, &server->settings)))
            page_say(page, PARAGRAPH_PLAIN, "Last read with %s=%d, set for its session.",
                     setting->name, (int)value);
    }
}

static void write_statement(const struct page *page, const struct snapshot *snapshot,
                            const struct row *row, const struct findings *overall)
{
    char *query = inert_excerpt(row->query, STATEMENT_BYTES);
    page_say(page, PARAGRAPH_CODE, "%s", query[0] ? query : "(text unknown)");
    free(query);
    describe_session(page, snapshot_server_of(snapshot, &row->total), &row->total);

    struct grid grid = grid_with_titles(calls_metric.title, process_columns);
    grid_add(&grid, display_value(metric_value(&calls_metric, &row->total), UNIT_COUNT).text);
    add_figures(&grid, process_columns, &row->total);
    page_grid(page, &grid);

    struct findings findings;
    findings_diagnose(&findings, snapshot, &row->total);
    for (const struct finding *item = findings.items; item < findings.items + findings.count;
         item++)
        page_finding(page, item, item->cost_ms > 0 && !findings_include(overall, item->id));
}

static void write_statements(const struct page *page, const struct snapshot *snapshot,
                             const struct findings *overall)
{
    struct rows listed = open_list(page, "Statements", &snapshot->statements);
    for (size_t i = 0; i < listed.count; i++)
        write_statement(page, snapshot, listed.items[i], overall);
    free(listed.items);
}

/* Takes every metric with the first one's reason off the list. */
static void explain_unknown(const struct page *page, const char *reasons[METRIC_COUNT],
                            size_t first)
{
    const char *reason = reasons[first];
    struct text_builder names;
    text_begin(&names);
    for (size_t id = first; id < METRIC_COUNT; id++) {
        if (!reasons[id] || strcmp(reasons[id], reason) != 0)
            continue;
        fprintf(names.out, "%s%s", id == first ? "" : ", ", metrics[id].name);
        reasons[id] = NULL;
    }
    page_say(page, PARAGRAPH_PLAIN, "%s: %s", text_end(&names), reason);
    free(names.text);
}

static void write_unknowns(const struct page *page, const struct tally *total)
{
    const char *reasons[METRIC_COUNT];
    for (size_t id = 0; id < METRIC_COUNT; id++)
        reasons[id] = metric_unknown_reason(&metrics[id], total);

    bool headed = false;
    for (size_t id = 0; id < METRIC_COUNT; id++) {
        if (!reasons[id])
            continue;
        if (!headed)
            page_heading(page, "Unknown, shown as -");
        headed = true;
        explain_unknown(page, reasons, id);
    }
}

/* The report travels to people who have never seen these titles. */
static void write_column_key(const struct page *page)
{
    static const enum metric_id abbreviated[] = {
        METRIC_PREFETCH_HIT_RATIO, METRIC_DEPTH_AVG,      METRIC_DEPTH_AT_STALL_AVG, METRIC_STALLS,
        METRIC_FORWARD_RATIO,      METRIC_BACKWARD_RATIO,
    };
    page_heading(page, "Columns");
    for (size_t i = 0; i < LENGTH_OF(abbreviated); i++) {
        const struct metric *metric = &metrics[abbreviated[i]];
        page_say(page, PARAGRAPH_PLAIN, "%s: %s", metric->title, metric->help);
    }
}

static void write_page(const struct page *page, const struct snapshot *snapshot,
                       struct plot_data *data)
{
    const struct tally *total = &snapshot->all->total;
    struct findings findings;
    findings_diagnose(&findings, snapshot, total);

    page->format->open(page->out, "pgiotop report");
    describe_window(page, snapshot);
    page_heading(page, "Findings");
    for (size_t i = 0; i < findings.count; i++)
        page_finding(page, &findings.items[i], true);
    if (data) {
        page_heading(page, "Over time");
        page->format->plots(page->out, &data, 1);
    }
    write_totals(page, total);
    if (total->n.active_ns > 0)
        write_charts(page, total);
    write_table(page, "Backends", "PID", &snapshot->backends, process_columns);
    write_statements(page, snapshot, &findings);
    write_table(page, "Relations", "RELATION", &snapshot->relations, relation_columns);
    if (tally_is_active(total))
        write_column_key(page);
    write_unknowns(page, total);
    page->format->close(page->out);
}

static void write_text(void *context, FILE *out, const struct snapshot *snapshot)
{
    write_page(&(struct page){out, &text_format}, snapshot, NULL);
}

int report_text(const struct options *options)
{
    return observe(options, &(struct writer){.end = write_text});
}

static void write_html(void *data, FILE *out, const struct snapshot *snapshot)
{
    plot_data_finish(data, snapshot);
    write_page(&(struct page){out, &html_format}, snapshot, data);
}

int report_html(const struct options *options)
{
    struct plot_data *data = plot_data_new(NULL);
    struct writer writer = {.end = write_html, .listener = &data->listener, .context = data};
    int status = observe(options, &writer);
    plot_data_free(data);
    return status;
}

void write_summary(FILE *out, const struct snapshot *snapshot)
{
    const struct page page = {out, &text_format};
    const struct tally *total = &snapshot->all->total;
    page_say(
        &page, PARAGRAPH_PLAIN, "In %s: %s reads (%s), %s prefetched, %s stalls for %s.",
        display_duration(snapshot_window_ns(snapshot)).text,
        display_metric(METRIC_READS, total).text, display_metric(METRIC_READ_BYTES, total).text,
        display_metric(METRIC_PREFETCH_HIT_RATIO, total).text,
        display_metric(METRIC_STALLS, total).text, display_metric(METRIC_STALL_MS, total).text);
    describe_observer(&page, snapshot);

    struct findings findings;
    findings_diagnose(&findings, snapshot, total);
    for (size_t i = 0; i < findings.count; i++)
        page_finding(&page, &findings.items[i], false);
}
