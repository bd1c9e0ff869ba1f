/* What the text and HTML comparisons say, and in which order. */
#include "diff.h"
#include "display.h"
#include "fields.h"

#include <inttypes.h>
#include <math.h>

#define LISTED_STATEMENTS 10
#define LARGEST_PERCENTAGE 999

static void describe_run(const struct page *page, const struct run *run, const char *side)
{
    page_say(page, PARAGRAPH_PLAIN, "%s: %s", side, run->path);
    page_say(page, PARAGRAPH_DETAIL, "%s from %s, %" PRIu64 " events lost",
             display_value(ms_of(run->window_ns), UNIT_MILLISECONDS).text,
             format_unix_time(run->window.unix_time_ns).text, run->lost_events);
}

static void write_verdict(const struct page *page, const struct verdict *verdict)
{
    static const char *const titles[] = {
        [OUTCOME_NO_REGRESSION] = "No regression",
        [OUTCOME_REGRESSION] = "REGRESSION",
        [OUTCOME_UNKNOWN] = "No verdict",
    };
    page_heading(page, "Verdict");
    page_say(page, PARAGRAPH_LEAD, "%s: %s.", titles[verdict->outcome], verdict->reason);
}

static void write_findings_only_in(const struct page *page, const char *title,
                                   const struct findings *these, const struct findings *others,
                                   bool with_details)
{
    for (size_t i = 0; i < these->count; i++) {
        if (findings_include(others, these->items[i].id))
            continue;
        if (title)
            page_heading(page, title);
        title = NULL;
        page_finding(page, &these->items[i], with_details);
    }
}

static void write_settings(const struct page *page, const struct run runs[SIDES])
{
    struct changed_setting changes[MAX_CHANGED_SETTINGS];
    size_t count = changed_settings(runs, changes);
    page_heading(page, "Settings that differ");
    if (count == 0)
        page_say(page, PARAGRAPH_PLAIN, "None.");
    for (const struct changed_setting *change = changes; change < changes + count; change++)
        page_say(page, PARAGRAPH_PLAIN, "%s: %s -> %s", change->name,
                 change->values[BEFORE][0] ? change->values[BEFORE] : "-",
                 change->values[AFTER][0] ? change->values[AFTER] : "-");
}

static struct short_text display_change(double before, double after, enum metric_unit unit)
{
    struct short_text out = {"-"};
    double percent = (after - before) / before * 100;
    if (before == after)
        COPY_TEXT(out.text, "same");
    else if (unit == UNIT_RATIO && !isnan(after - before))
        snprintf(out.text, sizeof(out.text), "%+d pts", (int)lround((after - before) * 100));
    else if (isinf(percent))
        COPY_TEXT(out.text, "from 0");
    else if (percent > LARGEST_PERCENTAGE)
        snprintf(out.text, sizeof(out.text), "x%.8s",
                 display_value(round(after / before), UNIT_COUNT).text);
    else if (!isnan(percent))
        snprintf(out.text, sizeof(out.text), "%+d%%", (int)lround(percent));
    return out;
}

/* Stalls for each block are far below one, where a single decimal would show 0.0. */
static struct short_text display_figure(double value, enum metric_unit unit)
{
    if (unit != UNIT_COUNT || !(value > 0 && value < 0.99995))
        return display_value(value, unit);
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%s0.%04d", value < 0.00005 ? "<" : "",
             MAX((int)lround(value * 10000), 1));
    return out;
}

static void add_comparison(struct grid *grid, const char *name, double before, double after,
                           enum metric_unit unit)
{
    grid_add(grid, name);
    grid_add(grid, display_figure(before, unit).text);
    grid_add(grid, display_figure(after, unit).text);
    grid_add(grid, display_change(before, after, unit).text);
}

static struct grid comparison_grid(const char *first)
{
    struct grid grid = {.alignment = "lrrr", .has_header = true};
    grid_add(&grid, first);
    grid_add(&grid, side_names[BEFORE]);
    grid_add(&grid, side_names[AFTER]);
    grid_add(&grid, "change");
    return grid;
}

static void write_metrics(const struct page *page, const struct run runs[SIDES])
{
    struct grid grid = comparison_grid("metric");
    add_comparison(&grid, "blocks", runs[BEFORE].blocks, runs[AFTER].blocks, UNIT_COUNT);
    FOR_EACH_METRIC (metric) {
        char *name = xformat("%s%s", metric->name, metric->adds_up ? " per block" : "");
        add_comparison(&grid, name, run_figure(&runs[BEFORE], metric),
                       run_figure(&runs[AFTER], metric), metric->unit);
        free(name);
    }
    page_heading(page, "Metrics");
    page_grid(page, &grid);
}

static void write_blocks_per_call(const struct page *page, const struct run runs[SIDES])
{
    struct grid grid = comparison_grid("statement");
    add_comparison(&grid, "(all)", run_blocks_per_call(&runs[BEFORE]),
                   run_blocks_per_call(&runs[AFTER]), UNIT_COUNT);

    size_t count;
    struct statement_pair *pairs = pair_statements(runs, &count);
    for (const struct statement_pair *pair = pairs; pair < pairs + MIN(count, LISTED_STATEMENTS);
         pair++)
        add_comparison(&grid, pair->query, pair->blocks_per_call[BEFORE],
                       pair->blocks_per_call[AFTER], UNIT_COUNT);
    free(pairs);

    page_heading(page, "Blocks read per call");
    page_grid(page, &grid);
    if (isnan(run_blocks_per_call(&runs[BEFORE]) + run_blocks_per_call(&runs[AFTER])))
        page_say(page, PARAGRAPH_PLAIN, "Shown as -: %s.", gap_reason(GAP_CALLS));
}

static void write_chart(const struct page *page, const struct run runs[SIDES],
                        void (*fill)(struct chart *, const struct tally *const *))
{
    const struct tally *totals[SIDES] = {&runs[BEFORE].total, &runs[AFTER].total};
    struct chart chart = {.series_names = {side_names[BEFORE], side_names[AFTER]},
                          .series_count = SIDES};
    fill(&chart, totals);
    page->format->chart(page->out, &chart);
}

void write_diff_page(const struct page *page, const struct run runs[SIDES],
                     const struct verdict *verdict)
{
    const struct findings *before = &runs[BEFORE].findings, *after = &runs[AFTER].findings;
    page->format->open(page->out, "pgiotop diff");
    for (enum side side = BEFORE; side < SIDES; side++)
        describe_run(page, &runs[side], side_names[side]);
    write_verdict(page, verdict);
    write_findings_only_in(page, "Findings that appeared", after, before, true);
    write_findings_only_in(page, "Findings that went", before, after, false);
    write_settings(page, runs);
    if (page->format->plots) {
        struct plot_data *sets[SIDES] = {runs[BEFORE].plot_data, runs[AFTER].plot_data};
        page_heading(page, "Over time");
        page->format->plots(page->out, sets, SIDES);
    }
    write_metrics(page, runs);
    page_heading(page, "Time");
    write_chart(page, runs, chart_of_budgets);
    write_chart(page, runs, chart_of_depths);
    write_blocks_per_call(page, runs);
    page->format->close(page->out);
}
