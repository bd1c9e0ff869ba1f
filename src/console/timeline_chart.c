/* Depth over time, with the limit above it and the stalls below. */
#include "charts.h"
#include "labels.h"
#include "state.h"

#include <math.h>
#include <string.h>

#define GUTTER_WIDTH 6
#define COARSEST_COLUMN_NS (10 * NS_PER_SECOND)
#define COARSEST_FITTED_NS (500 * NS_PER_MS)
#define MAX_COLUMNS TIMELINE_CELLS

void timeline_zoom(struct console *console, int direction)
{
    uint64_t column_ns = console->drawn_window.column_ns;
    if (direction == 0)
        console->wanted_window = (struct timeline_window){0};
    else if (column_ns > 0)
        console->wanted_window.column_ns =
            MAX(TIMELINE_FINEST_NS, MIN(next_round_span(column_ns, direction), COARSEST_COLUMN_NS));
}

void timeline_pan(struct console *console, int direction)
{
    const struct timeline_window *drawn = &console->drawn_window;
    const struct snapshot *snapshot = console_snapshot(console);
    uint64_t step_ns = drawn->column_ns * (uint64_t)MAX(drawn->columns / 4, 1);
    uint64_t end_ns = direction > 0 ? drawn->end_ns + step_ns : excess(drawn->end_ns, step_ns);
    if (end_ns > snapshot->window.head.time_ns)
        console->wanted_window = (struct timeline_window){
            .column_ns = drawn->column_ns, .end_ns = end_ns < drawn->present_ns ? end_ns : 0};
}

/* Unless told otherwise, shows the latest burst of reads, however long ago it ended. */
static struct timeline_window choose_window(const struct console *console,
                                            const struct timeline *timeline, int columns)
{
    struct timeline_window window = console->wanted_window;
    uint64_t now_ns = console_snapshot(console)->now_ns;
    window.columns = columns;
    window.present_ns = MAX(now_ns, timeline->latest_ns);
    if (window.column_ns == 0) {
        uint64_t burst_ns = excess(timeline->latest_ns, timeline->burst_began_ns);
        window.column_ns = TIMELINE_FINEST_NS;
        while (window.column_ns < COARSEST_FITTED_NS &&
               window.column_ns * (uint64_t)columns < burst_ns)
            window.column_ns = next_round_span(window.column_ns, 1);
    }
    if (window.end_ns == 0) {
        uint64_t margin_ns = window.column_ns * (uint64_t)(columns / 8);
        window.end_ns = MAX(timeline->latest_ns, MIN(now_ns, timeline->latest_ns + margin_ns));
        window.end_ns = roundup(window.end_ns, window.column_ns);
        /* A column that is not over yet would show a drop that is not there. */
        if (window.end_ns > window.present_ns)
            window.end_ns -= window.column_ns;
    }
    window.end_ns -= window.end_ns % window.column_ns;
    return window;
}

/* From the start of the observation. Negative for a column before it. */
static int64_t column_start_ns(const struct timeline_window *window,
                               const struct snapshot *snapshot, int column)
{
    uint64_t before_end_ns = (uint64_t)(window->columns - column) * window->column_ns;
    return (int64_t)(window->end_ns - before_end_ns - snapshot->window.head.time_ns);
}

static void take_samples(const struct timeline *timeline, const struct timeline_window *window,
                         const struct snapshot *snapshot, struct timeline_sample *samples)
{
    for (int column = 0; column < window->columns; column++) {
        int64_t start_ns = column_start_ns(window, snapshot, column);
        uint64_t from_ns = snapshot->window.head.time_ns + (uint64_t)start_ns;
        samples[column] = start_ns < 0 || from_ns >= window->present_ns
                              ? (struct timeline_sample){.depth = NAN}
                              : timeline_sample(timeline, from_ns, window->column_ns);
    }
}

struct limit {
    double reads; /* 0 if there is none, or it is unknown */
    const char *name;
};

static void lower_limit(struct limit *limit, double reads, const char *name)
{
    if (reads >= 1 && (limit->reads == 0 || reads < limit->reads))
        *limit = (struct limit){reads, name};
}

static bool is_maintenance(const char *query)
{
    static const char *const openings[] = {"vacuum", "analyze", "analyse", "autovacuum"};
    for (size_t i = 0; query && i < LENGTH_OF(openings); i++) {
        if (strncasecmp(query, openings[i], strlen(openings[i])) == 0)
            return true;
    }
    return false;
}

/* The lowest of the ceilings on one backend's depth. */
static struct limit limit_of(const struct figures *figures)
{
    const struct tally *tally = figures->tally->n.reads ? figures->tally : &figures->row->total;
    const struct server_record *server = snapshot_server_of(figures->snapshot, tally);
    struct limit limit = {0};
    if (!server)
        return limit;

    if (is_maintenance(row_query(figures->row)))
        lower_limit(&limit, tally->settings.maintenance_io_concurrency,
                    "maintenance_io_concurrency");
    else
        lower_limit(&limit, tally->settings.effective_io_concurrency, "effective_io_concurrency");
    lower_limit(&limit, server->settings.io_max_concurrency, "io_max_concurrency");
    if (tally->n.read_bytes > 0) {
        double pinned_bytes = (double)server->settings.pin_limit * server->settings.block_bytes;
        double bytes_per_read = (double)tally->n.read_bytes / (double)tally->n.reads;
        lower_limit(&limit, ceil(pinned_bytes / bytes_per_read), "pin limit");
    }
    return limit;
}

static void draw_gutter(struct area gutter, int row, enum style style, const char *label)
{
    cut_top(&gutter, row);
    put_right(&gutter, STYLE_FAINT, glyph(GLYPH_AXIS));
    put_right(&gutter, style, label);
}

static void draw_limit(struct area gutter, struct area plot, int row, struct limit limit)
{
    draw_gutter(gutter, row, STYLE_LIMIT, display_value(limit.reads, UNIT_COUNT).text);
    cut_top(&plot, row);
    if (text_width(limit.name) + 2 < plot.width)
        put_format(&plot, STYLE_LIMIT, "%s %s ", glyph(GLYPH_LIMIT), limit.name);
    fill_line(plot, STYLE_LIMIT, glyph(GLYPH_LIMIT));
}

static int row_of_depth(struct area plot, double depth, double top)
{
    return plot.height - (int)ceil(depth / top * plot.height);
}

static void draw_depths(struct area plot, const struct timeline_sample *samples, struct limit limit)
{
    double top = 1;
    struct area gutter = cut_left(&plot, GUTTER_WIDTH);
    for (int column = 0; column < plot.width; column++) {
        /* Sums of floats can overshoot a whole number. */
        top = fmax(top, fmax(samples[column].peak, ceil(samples[column].depth - 0.01)));
    }

    /* A limit that is out of reach gets a line of its own, so that it does not flatten the bars. */
    if (limit.reads >= top && plot.height > 1)
        draw_limit(cut_top(&gutter, 1), cut_top(&plot, 1), 0, limit);
    for (int row = 0; row < plot.height; row++)
        draw_gutter(gutter, row, STYLE_PLAIN, row == 0 ? display_value(top, UNIT_COUNT).text : "");
    if (limit.reads > 0 && limit.reads < top)
        draw_limit(gutter, plot, MAX(row_of_depth(plot, limit.reads, top), 1), limit);

    for (int column = 0; column < plot.width; column++) {
        const struct timeline_sample *sample = &samples[column];
        if (sample->peak > 0)
            put_at(plot, row_of_depth(plot, sample->peak, top), column, STYLE_DEPTH,
                   glyph(GLYPH_PEAK));
        if (sample->depth == 0)
            put_at(plot, plot.height - 1, column, STYLE_FAINT, glyph(GLYPH_PEAK));
        draw_bar(plot, column, sample->depth / top, STYLE_DEPTH);
    }
}

static void draw_stalls(struct area strip, const struct timeline_sample *samples,
                        const struct tally *tally)
{
    struct area gutter = cut_left(&strip, GUTTER_WIDTH);
    for (int row = 0; row < strip.height; row++)
        draw_gutter(gutter, row, STYLE_STALL, row == strip.height - 1 ? "stall" : "");
    if (histogram_unknown_reason(HISTOGRAM_STALL, tally))
        put(&strip, STYLE_FAINT, "unknown");
    else
        for (int column = 0; column < strip.width; column++)
            draw_bar(strip, column, samples[column].stalled_share, STYLE_STALL);
}

static void draw_time_axis(struct area line, const struct timeline_window *window,
                           const struct snapshot *snapshot)
{
    const int close_pitch = 10, least_gap = 2;
    cut_left(&line, GUTTER_WIDTH);
    uint64_t step_ns = window->column_ns * (uint64_t)close_pitch;
    int label_width = text_width(elapsed_text(snapshot_window_ns(snapshot), step_ns).text);
    if (window->columns > 5 * close_pitch || label_width + least_gap > close_pitch)
        step_ns *= 2;
    for (int column = 0; column < window->columns; column++) {
        int64_t start_ns = column_start_ns(window, snapshot, column);
        if (start_ns < 0 || (uint64_t)start_ns % step_ns >= window->column_ns)
            continue;
        struct phrase label = elapsed_text((uint64_t)start_ns / step_ns * step_ns, step_ns);
        if (column + (int)strlen(label.text) <= line.width)
            put_at(line, 0, column, STYLE_PLAIN, label.text);
    }
}

static const char *why_no_timeline(const struct figures *figures)
{
    const char *reason = histogram_unknown_reason(HISTOGRAM_DEPTH, &figures->row->total);
    if (reason || row_timeline(figures->row))
        return reason;
    return row_missed_events(figures->row)
               ? "Too many rows were reading to keep a timeline for each; this one's starts with "
                 "its next read."
               : "no reads yet";
}

void draw_timeline(struct console *console, const struct figures *figures, struct area area)
{
    struct area heading = cut_top(&area, 1);
    const char *excuse = why_no_timeline(figures);
    area.width = MIN(area.width, GUTTER_WIDTH + MAX_COLUMNS);
    if (excuse || area.width <= GUTTER_WIDTH) {
        draw_heading(heading, "Depth over time", "");
        put_wrapped(&area, STYLE_FAINT, excuse ? excuse : "");
        return;
    }

    const struct timeline *timeline = row_timeline(figures->row);
    struct timeline_window window = choose_window(console, timeline, area.width - GUTTER_WIDTH);
    struct timeline_sample samples[MAX_COLUMNS] = {0};
    take_samples(timeline, &window, figures->snapshot, samples);
    console->drawn_window = window;

    char *note = xformat("(%s a column)", span_text(window.column_ns).text);
    draw_heading(heading, "Depth over time", note);
    free(note);
    const int room_for_tall_stalls = 12;
    draw_time_axis(cut_bottom(&area, 1), &window, figures->snapshot);
    draw_stalls(cut_bottom(&area, area.height >= room_for_tall_stalls ? 2 : 1), samples,
                figures->tally);
    draw_depths(area, samples, limit_of(figures));
}
