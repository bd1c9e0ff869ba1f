#include "page.h"
#include "display.h"
#include "fields.h"

#include <math.h>
#include <stdarg.h>

#define MAX_CELL_BYTES 200
#define MAX_SINGLE_DEPTHS 16

void page_heading(const struct page *page, const char *title)
{
    page->format->heading(page->out, title);
}

void page_say(const struct page *page, enum paragraph_kind kind, const char *format, ...)
{
    char *text;
    va_list values;
    va_start(values, format);
    if (vasprintf(&text, format, values) < 0)
        out_of_memory();
    va_end(values);

    char *inert = inert_text(text);
    page->format->paragraph(page->out, kind, inert);
    free(inert);
    free(text);
}

void page_finding(const struct page *page, const struct finding *finding, bool with_details)
{
    if (finding->cost_ms > 0)
        page_say(page, PARAGRAPH_LEAD, "%s (cost %s): %s", finding->id,
                 display_value(finding->cost_ms, UNIT_MILLISECONDS).text, finding->summary);
    else
        page_say(page, PARAGRAPH_LEAD, "%s: %s", finding->id, finding->summary);

    if (with_details && finding->evidence[0])
        page_say(page, PARAGRAPH_DETAIL, "Evidence: %s", finding->evidence);
    if (with_details && finding->advice[0])
        page_say(page, PARAGRAPH_DETAIL, "Advice: %s", finding->advice);
}

void grid_add(struct grid *grid, const char *text)
{
    grid->cells = xresize(grid->cells, grid->cell_count + 1, sizeof(char *));
    grid->cells[grid->cell_count++] = inert_excerpt(text, MAX_CELL_BYTES);
}

void page_grid(const struct page *page, struct grid *grid)
{
    page->format->grid(page->out, grid);
    for (size_t i = 0; i < grid->cell_count; i++)
        free(grid->cells[i]);
    free(grid->cells);
    grid->cells = NULL;
    grid->cell_count = 0;
}

static double ms_at_depths(const struct tally *tally, uint64_t low, uint64_t high)
{
    if (histogram_unknown_reason(HISTOGRAM_DEPTH, tally))
        return NAN;
    uint64_t sum_ns = 0;
    for (uint64_t depth = low; depth <= MIN(high, tally->depth_max); depth++)
        sum_ns += tally_ns_at_depth(tally, depth);
    return ms_of(sum_ns);
}

/* Depths 0, 1 and 2 always stand alone, since they are what tells a drained stream. */
void chart_of_depths(struct chart *chart, const struct tally *const *tallies)
{
    uint32_t deepest = 0;
    for (size_t series = 0; series < chart->series_count; series++)
        deepest = MAX(deepest, tallies[series]->depth_max);

    chart->title = histogram_kinds[HISTOGRAM_DEPTH].title;
    chart->unit = UNIT_MILLISECONDS;
    for (uint64_t low = 0, high; low <= deepest; low = high + 1) {
        high = deepest <= MAX_SINGLE_DEPTHS || low < 2 ? low : MIN(2 * (low - 1), deepest);
        struct bar *bar = &chart->bars[chart->bar_count++];
        snprintf(bar->label, sizeof(bar->label), low == high ? "%u" : "%u-%u", (unsigned)low,
                 (unsigned)high);
        for (size_t series = 0; series < chart->series_count; series++)
            bar->values[series] = ms_at_depths(tallies[series], low, high);
    }
}

void chart_of_budgets(struct chart *chart, const struct tally *const *tallies)
{
    chart->title = "Where the active time went";
    chart->unit = UNIT_MILLISECONDS;
    chart->bar_count = BUDGET_PARTS;
    for (size_t series = 0; series < chart->series_count; series++) {
        struct time_budget budget = time_budget_of(tallies[series]);
        for (size_t part = 0; part < BUDGET_PARTS; part++) {
            COPY_TEXT(chart->bars[part].label, budget_labels[part].title);
            chart->bars[part].values[series] = budget.part_ms[part];
        }
    }
}

double chart_share(const struct chart *chart, size_t bar, size_t series)
{
    double sum = 0;
    for (size_t i = 0; i < chart->bar_count; i++)
        sum += chart->bars[i].values[series];
    return sum > 0 ? chart->bars[bar].values[series] / sum : NAN;
}

double chart_length(const struct chart *chart, size_t bar, size_t series)
{
    double largest = 0;
    for (size_t i = 0; i < chart->bar_count; i++) {
        for (size_t other = 0; other < chart->series_count; other++)
            largest = fmax(largest, chart_share(chart, i, other));
    }
    return fmax(0, chart_share(chart, bar, series) / largest);
}
