#include "charts.h"

#include "display.h"
#include "labels.h"

#include <math.h>
#include <string.h>

#define WIDEST_BAR 6

void draw_heading(struct area line, const char *title, const char *note)
{
    put(&line, STYLE_HEADING, title);
    cut_left(&line, 1);
    if (*note && text_width(note) <= line.width) {
        put(&line, STYLE_PLAIN, note);
        cut_left(&line, 1);
    }
    fill_line(line, STYLE_FAINT, glyph(GLYPH_RULE));
}

void draw_bar(struct area plot, int column, double share, enum style style)
{
    if (!(share > 0))
        return;
    int eighths = MAX(1, (int)lround(fmin(share, 1) * plot.height * EIGHTHS));
    for (int row = plot.height - 1; row >= 0 && eighths > 0; row--, eighths -= EIGHTHS)
        put_at(plot, row, column, style, glyph_of_height(eighths));
}

/* The scale is fixed, so that rows compare with each other and nothing jumps. */
void draw_sparkline(struct area line, const struct scene *scene, const struct row *row)
{
    for (int column = 0; column < line.width; column++) {
        double depth = row_past_depth(scene, row, (uint64_t)(line.width - 1 - column));
        if (!isnan(depth))
            put_at(line, 0, column, depth > 0 ? STYLE_DEPTH : STYLE_FAINT,
                   glyph_of_height(2 + (int)lround(log2(fmax(depth, 0.5)))));
    }
}

/* Joins neighbours until no more than max_count are left. */
static size_t join_buckets(struct bucket *buckets, size_t count, size_t max_count)
{
    size_t group = howmany(count, max_count);
    for (size_t i = 0; i < count; i++) {
        if (i % group == 0)
            buckets[i / group] = buckets[i];
        else
            buckets[i / group].weight += buckets[i].weight;
    }
    return howmany(count, group);
}

static struct short_text bucket_label(enum histogram_id id, double low)
{
    if (id == HISTOGRAM_DEPTH)
        return display_value(low, UNIT_COUNT);
    /* Powers of two microseconds, which read best rounded: 1024 is 1ms. */
    double unit_us = low >= 1e6 ? 1e6 : low >= 1e3 ? 1e3 : 1;
    return low < 1 ? (struct short_text){"<1us"}
                   : span_text((uint64_t)(round(low / unit_us) * unit_us) * NS_PER_US);
}

static void draw_buckets(struct area plot, enum histogram_id id, const struct bucket *buckets,
                         size_t count)
{
    struct area axis = cut_bottom(&plot, 1);
    int pitch = MIN(plot.width / (int)count, WIDEST_BAR);
    double tallest = 0;
    for (size_t i = 0; i < count; i++)
        tallest = fmax(tallest, buckets[i].weight);

    int free_from = 0;
    for (size_t i = 0; i < count; i++) {
        int left = (int)i * pitch;
        for (int column = left; column < left + pitch - (pitch > 2); column++)
            draw_bar(plot, column, buckets[i].weight / tallest,
                     id == HISTOGRAM_STALL ? STYLE_STALL : STYLE_DEPTH);
        struct short_text label = bucket_label(id, buckets[i].low);
        int end = left + (int)strlen(label.text);
        if (left >= free_from && end <= axis.width) {
            put_at(axis, 0, left, STYLE_PLAIN, label.text);
            free_from = end + 1;
        }
    }
}

static const struct {
    const char *short_title;
    const char *when_empty;
    const char *labels[2];
    enum metric_id summaries[2];
} histograms[HISTOGRAM_COUNT] = {
    [HISTOGRAM_DEPTH] = {"Depth",
                         "no active time",
                         {"avg", "max"},
                         {METRIC_DEPTH_AVG, METRIC_DEPTH_MAX}},
    [HISTOGRAM_STALL] = {"Stalls",
                         "no stalls",
                         {"p50", "p99"},
                         {METRIC_STALL_P50_US, METRIC_STALL_P99_US}},
    [HISTOGRAM_LATENCY] = {"Latency",
                           "no reads",
                           {"p50", "p99"},
                           {METRIC_LATENCY_P50_US, METRIC_LATENCY_P99_US}},
};

static void draw_histogram_heading(struct area line, enum histogram_id id,
                                   const struct tally *tally)
{
    const int room_for_long_title = 42;
    const char *title =
        line.width >= room_for_long_title ? histogram_kinds[id].title : histograms[id].short_title;
    struct phrase note = {""};
    for (size_t i = 0; i < 2 && !isnan(metric_of(histograms[id].summaries[i], tally)); i++) {
        size_t used = strlen(note.text);
        snprintf(note.text + used, sizeof(note.text) - used, "%s%s %s", used ? " " : "",
                 histograms[id].labels[i], display_metric(histograms[id].summaries[i], tally).text);
        if ((int)(strlen(title) + 1 + strlen(note.text)) > line.width)
            note.text[used] = '\0';
    }
    draw_heading(line, title, note.text);
}

void draw_histogram(struct area area, enum histogram_id id, const struct tally *tally)
{
    draw_histogram_heading(cut_top(&area, 1), id, tally);
    const char *reason = histogram_unknown_reason(id, tally);
    if (reason || area.width == 0) {
        char *text = xformat("unknown: %s", reason ? reason : "");
        put_wrapped(&area, STYLE_FAINT, text);
        free(text);
        return;
    }

    size_t count;
    struct bucket *buckets = histogram_buckets(id, tally, &count);
    if (count > 0)
        draw_buckets(area, id, buckets, join_buckets(buckets, count, (size_t)area.width));
    else
        put(&area, STYLE_FAINT, histograms[id].when_empty);
    free(buckets);
}
