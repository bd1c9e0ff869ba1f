/* The help page, from the tables of keys, views and columns. */
#include "charts.h"
#include "state.h"

#define TERM_WIDTH 17
#define WIDTH_FOR_TWO_COLUMNS 60
#define WIDEST_PAGE 130

void draw_help_heading(struct area *page, const char *title)
{
    draw_heading(cut_top(page, 1), title, "");
}

void draw_help_entry(struct area *page, const char *term, const char *meaning)
{
    struct area text = *page;
    struct area label = text;
    put(&label, STYLE_STRONG, term);
    if (page->width >= WIDTH_FOR_TWO_COLUMNS) {
        cut_left(&text, TERM_WIDTH);
    } else {
        cut_top(&text, 1);
        cut_left(&text, 2);
    }
    put_wrapped(&text, STYLE_PLAIN, meaning);
    cut_top(page, text.top - page->top);
}

static bool is_in_earlier_view(const struct view *view, const struct column *column)
{
    while (view-- > views) {
        for (const struct placement *at = view->columns; at->column; at++) {
            if (at->column == column || (column->metric && at->column->metric == column->metric))
                return true;
        }
    }
    return false;
}

static void draw_column_help(struct area *page)
{
    for (const struct view *view = views; view < views + VIEW_COUNT; view++) {
        for (const struct placement *at = view->columns; at->column; at++) {
            const struct column *column = at->column;
            if (is_in_earlier_view(view, column))
                continue;
            char *meaning = column->metric
                                ? xformat("%s: %s", column->metric->name, column_help(column))
                                : xstrdup(column_help(column));
            draw_help_entry(page, column_title(column, true).text, meaning);
            free(meaning);
        }
    }
    draw_help_entry(page, "/s", "Per second over the last interval");
    draw_help_entry(page, "-", "Unknown, which is not zero; the row's detail says why");
    draw_help_entry(page, "+12  -35%  x2.5",
                    "Change from the baseline: in points for ratios and depths, else relative. "
                    "Counts and times compare per second of active time");
}

static void draw_timeline_help(struct area *page)
{
    draw_help_entry(page, glyph(GLYPH_FULL),
                    "Mean depth; for a statement, summed over the backends that run it");
    draw_help_entry(page, glyph(GLYPH_PEAK), "The highest depth that one backend reached");
    draw_help_entry(page, glyph(GLYPH_LIMIT),
                    "The lowest limit on one backend's depth. On the top line it is not to scale");
    draw_help_entry(page, "stall", "Share of the time spent asleep for a read");
}

void draw_help(struct console *console, struct area *page, int visible_lines)
{
    page->width = MIN(page->width, WIDEST_PAGE);
    draw_key_help(page);
    draw_help_heading(page, "Views");
    for (size_t i = 0; i < VIEW_COUNT; i++)
        draw_help_entry(page, views[i].title, views[i].help);
    draw_help_heading(page, "Columns");
    draw_column_help(page);
    draw_help_heading(page, "Depth over time");
    draw_timeline_help(page);
    draw_help_heading(page, "Header");
    draw_header_help(page);
}
