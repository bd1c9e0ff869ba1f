/* One row in depth: briefly below the table, and in full on a page of its own. */
#include "charts.h"
#include "findings.h"
#include "labels.h"
#include "state.h"

#include <math.h>
#include <string.h>

#define PANEL_GAP 2
#define LEAST_HISTOGRAM_WIDTH 18 /* "Latency p50 37.5us" */
#define BUDGET_WIDTH 56
#define WIDTH_FOR_BUDGET_BESIDE 130
#define LINES_FOR_SERVER 14
#define METRIC_NAME_WIDTH 19
#define METRIC_VALUE_WIDTH 8

static bool has_depth_of_its_own(const struct row *row)
{
    return row->kind == ROW_STATEMENT || (row->kind == ROW_BACKEND && !row->is_io_worker);
}

static bool makes_reads(const struct row *row)
{
    return has_depth_of_its_own(row) || row->kind == ROW_RELATION;
}

static struct figures inspect(struct console *console, const struct row *row)
{
    console->player.history.favoured_key = row_key(row);
    return figures_to_inspect(&console->perspective, console_snapshot(console), row);
}

static void draw_title(struct area line, const struct figures *figures, const char *subtitle)
{
    struct phrase rest = row_rest(figures->snapshot, figures->row);
    char *span = xformat(" %s%s%s", rest.text, *rest.text ? ", " : "", figures_span_name(figures));
    char *title = row_title(figures->row);
    if (text_width(title) + text_width(span) <= line.width)
        put_right(&line, STYLE_PLAIN, span);
    put(&line, STYLE_STRONG, title);
    if (subtitle)
        put_format(&line, STYLE_PLAIN, ": %s", subtitle);
    cut_left(&line, 1);
    fill_line(line, STYLE_FAINT, glyph(GLYPH_RULE));
    free(title);
    free(span);
}

/* For rows that have no timeline of events. */
static void draw_past_intervals(const struct console *console, const struct row *row,
                                struct area plot)
{
    const struct scene *scene = player_scene(&console->player);
    double top = 0;
    for (uint64_t ago = 0; ago < SPARKLINE_INTERVALS; ago++)
        top = fmax(top, row_past_depth(scene, row, ago));
    char *note = xformat("(by interval, up to %s)", display_value(top, UNIT_LEVEL).text);
    draw_heading(cut_top(&plot, 1), "In flight", top > 0 ? note : "(by interval)");
    free(note);

    int pitch = MAX(plot.width / SPARKLINE_INTERVALS, 1);
    for (int column = 0; column < plot.width; column++) {
        uint64_t ago = (uint64_t)((plot.width - 1 - column) / pitch);
        draw_bar(plot, column, row_past_depth(scene, row, ago) / top, STYLE_DEPTH);
    }
}

static void draw_depth_chart(struct console *console, const struct figures *figures,
                             struct area area)
{
    if (has_depth_of_its_own(figures->row))
        draw_timeline(console, figures, area);
    else
        draw_past_intervals(console, figures->row, area);
}

static void draw_finding_summary(struct area *page, const struct finding *finding)
{
    struct area line = *page;
    put(&line, finding_style(finding->id), finding->id);
    if (finding->cost_ms > 0)
        put_format(&line, STYLE_STRONG, " %s",
                   display_value(finding->cost_ms, UNIT_MILLISECONDS).text);
    if (page->height == 1) {
        put_format(&line, STYLE_PLAIN, "  %s", finding->summary);
        return;
    }
    cut_top(page, 1);
    put_wrapped(page, STYLE_STRONG, finding->summary);
}

void draw_preview(struct console *console, struct area area)
{
    const struct listing *listing = console->listing;
    struct figures figures = inspect(console, listing->lines[listing->selected].row);
    bool unnamed = figures.row->kind == ROW_RELATION && !figures.row->name;
    draw_title(cut_top(&area, 1), &figures,
               unnamed ? "database/relfilenode; try --names" : row_query(figures.row));
    if (can_be_diagnosed(&figures)) {
        struct findings findings;
        struct area line = cut_top(&area, 1);
        findings_diagnose(&findings, figures.snapshot, figures.tally);
        draw_finding_summary(&line, &findings.items[0]);
    }

    /* The histograms take up to half of the width, and the last of them is the first to go. */
    int first = has_depth_of_its_own(figures.row) ? HISTOGRAM_DEPTH : HISTOGRAM_STALL;
    int half = makes_reads(figures.row) ? area.width / 2 : 0;
    int count = MIN(half / (LEAST_HISTOGRAM_WIDTH + PANEL_GAP), HISTOGRAM_COUNT - first);
    for (int id = first + count - 1; id >= first; id--) {
        draw_histogram(cut_right(&area, half / count - PANEL_GAP), id, figures.tally);
        cut_right(&area, PANEL_GAP);
    }
    draw_depth_chart(console, &figures, area);
}

static void draw_histograms(struct area *page, const struct figures *figures, int height)
{
    int first = has_depth_of_its_own(figures->row) ? HISTOGRAM_DEPTH : HISTOGRAM_STALL;
    int across = HISTOGRAM_COUNT - first;
    if (page->width < across * (LEAST_HISTOGRAM_WIDTH + PANEL_GAP))
        across = 1;
    struct area band = {0};
    for (int id = first; id < HISTOGRAM_COUNT; id++) {
        int to_come = across - (id - first) % across;
        if (to_come == across)
            band = cut_top(page, height);
        draw_histogram(cut_left(&band, (band.width + PANEL_GAP) / to_come - PANEL_GAP), id,
                       figures->tally);
        cut_left(&band, PANEL_GAP);
    }
}

static void draw_findings(struct area *page, const struct figures *figures)
{
    struct findings findings;
    findings_diagnose(&findings, figures->snapshot, figures->tally);
    draw_heading(cut_top(page, 1), "Findings", "and the time that each cost");
    for (size_t i = 0; i < findings.count; i++) {
        draw_finding_summary(page, &findings.items[i]);
        put_wrapped(page, STYLE_PLAIN, findings.items[i].evidence);
        if (*findings.items[i].advice) {
            char *advice = xformat("Advice: %s", findings.items[i].advice);
            put_wrapped(page, STYLE_PLAIN, advice);
            free(advice);
        }
        cut_top(page, 1);
    }
}

static void put_number(struct area *line, int width, enum style style, const char *text)
{
    struct area cell = cut_left(line, width);
    put_right(&cell, style, text);
}

static void draw_budget(struct area *page, const struct tally *tally)
{
    struct time_budget budget = time_budget_of(tally);
    double active_ms = metric_of(METRIC_ACTIVE_MS, tally);
    char *text = xformat("of %s active", display_value(active_ms, UNIT_MILLISECONDS).text);
    draw_heading(cut_top(page, 1), "Time budget", text);
    free(text);

    int title_width = 0;
    for (size_t part = 0; part < BUDGET_PARTS; part++)
        title_width = MAX(title_width, text_width(budget_labels[part].title));
    for (size_t part = 0; part < BUDGET_PARTS; part++) {
        struct area line = cut_top(page, 1);
        struct area title = cut_left(&line, title_width);
        double share = active_ms > 0 ? budget.part_ms[part] / active_ms : NAN;
        put(&title, STYLE_PLAIN, budget_labels[part].title);
        put_number(&line, METRIC_VALUE_WIDTH, STYLE_STRONG,
                   display_value(budget.part_ms[part], UNIT_MILLISECONDS).text);
        put_number(&line, (int)strlen(" 100%"), STYLE_PLAIN, display_value(share, UNIT_RATIO).text);
        cut_left(&line, 1);
        bool stall = part == BUDGET_OWN_STALLS || part == BUDGET_OTHERS_READS;
        if (share > 0)
            fill_line(cut_left(&line, (int)lround(fmin(share, 1) * line.width)),
                      stall ? STYLE_STALL : STYLE_DEPTH, glyph(GLYPH_FULL));
    }
    text = describe_hidden_waiting(tally);
    if (text)
        put_wrapped(page, STYLE_PLAIN, text);
    free(text);
    cut_top(page, 1);
}

static void draw_diagnosis(struct area *page, const struct figures *figures)
{
    if (page->width < WIDTH_FOR_BUDGET_BESIDE) {
        draw_findings(page, figures);
        draw_budget(page, figures->tally);
        return;
    }
    struct area left = *page;
    struct area right = cut_right(&left, MAX(BUDGET_WIDTH, page->width / 3));
    cut_right(&left, PANEL_GAP);
    draw_findings(&left, figures);
    draw_budget(&right, figures->tally);
    cut_top(page, MAX(left.top, right.top) - page->top);
}

static void draw_metric(struct area line, const struct column *column, const struct figures *now,
                        const struct figures *before)
{
    struct area label = cut_left(&line, METRIC_NAME_WIDTH);
    put(&label, STYLE_PLAIN, column_name(column));
    put_number(&line, METRIC_VALUE_WIDTH, STYLE_STRONG, column_text(column, now).text);
    if (before->tally)
        put_number(&line, METRIC_VALUE_WIDTH, STYLE_LIMIT, column_change(column, now, before).text);
}

static void draw_known_metrics(struct area *page, const struct figures *now,
                               const struct figures *before)
{
    const struct metric *known[METRIC_COUNT + 1];
    int count = 0;
    if (now->row->kind == ROW_STATEMENT && !metric_unknown_reason(&calls_metric, now->tally))
        known[count++] = &calls_metric;
    FOR_EACH_METRIC (metric) {
        if (!metric_unknown_reason(metric, now->tally))
            known[count++] = metric;
    }

    int width = METRIC_NAME_WIDTH + METRIC_VALUE_WIDTH * (before->tally ? 2 : 1) + 2 * PANEL_GAP;
    int across = MAX((page->width + 2 * PANEL_GAP) / width, 1);
    struct area block = cut_top(page, howmany(count, across));
    struct area stack = {0};
    for (int i = 0; i < count; i++) {
        if (stack.height == 0)
            stack = cut_left(&block, width);
        draw_metric(cut_top(&stack, 1), &(struct column){.metric = known[i]}, now, before);
    }
}

static void draw_unknown_metric(struct area *page, const struct metric *metric,
                                const struct tally *tally)
{
    const char *reason = metric_unknown_reason(metric, tally);
    if (!reason)
        return;
    char *text = xformat("%s is unknown: %s.", metric->name, reason);
    put_wrapped(page, STYLE_PLAIN, text);
    free(text);
}

static void draw_metrics(const struct console *console, struct area *page, struct figures now)
{
    struct figures before = figures_at_baseline(&console->perspective, &now);
    draw_heading(cut_top(page, 1), "Figures",
                 before.tally ? "and their change from the baseline" : "");
    put_wrapped(page, STYLE_LIMIT, changed_setting(&now, &before).text);
    now.cumulative = true; /* under these names they are counts, not rates */
    if (!makes_reads(now.row)) {
        for (const struct placement *at = console->listing->view->columns; at->column; at++) {
            if (at->column->kind == COLUMN_NUMBER)
                draw_metric(cut_top(page, 1), at->column, &now, &before);
        }
        return;
    }

    draw_known_metrics(page, &now, &before);
    cut_top(page, 1);
    if (now.row->kind == ROW_STATEMENT)
        draw_unknown_metric(page, &calls_metric, now.tally);
    FOR_EACH_METRIC (metric)
        draw_unknown_metric(page, metric, now.tally);
}

void draw_detail(struct console *console, struct area *page, int visible_lines)
{
    const struct row *row = listing_chosen_row(console->listing, console_snapshot(console));
    if (!row) {
        put_wrapped(page, STYLE_PLAIN, "This row does not exist at this point; Esc goes back.");
        return;
    }

    struct figures figures = inspect(console, row);
    const char *query = row_query(row);
    const struct server_record *server =
        row->server ? row->server : snapshot_server_of(figures.snapshot, &row->total);
    if (server && visible_lines >= LINES_FOR_SERVER)
        draw_server(cut_top(page, 1), figures.snapshot, server);
    draw_title(cut_top(page, 1), &figures, NULL);
    struct area query_line = cut_top(page, query ? 1 : 0);
    put(&query_line, STYLE_PLAIN, query);

    const int least_chart_lines = 6, most_chart_lines = 24, least_histogram_lines = 5;
    int chart_lines = MAX(least_chart_lines, MIN(4 + visible_lines / 4, most_chart_lines));
    draw_depth_chart(console, &figures, cut_top(page, chart_lines));
    if (makes_reads(row))
        draw_histograms(page, &figures, MAX(least_histogram_lines, visible_lines / 5));
    if (can_be_diagnosed(&figures))
        draw_diagnosis(page, &figures);
    draw_metrics(console, page, figures);

    if (query && text_width(query) > page->width) {
        cut_top(page, 1);
        draw_heading(cut_top(page, 1), "Statement", "");
        put_wrapped(page, STYLE_PLAIN, query);
    }
}
