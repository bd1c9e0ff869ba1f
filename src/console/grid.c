/* A view's table. */
#include "charts.h"
#include "labels.h"
#include "state.h"

#include <math.h>
#include <string.h>

#define LEAST_NAME_WIDTH 10
#define AMPLE_NAME_WIDTH 30
#define LEAST_SPARKLINE_WIDTH 6
#define FINDING_WIDTH 17
#define WIDEST_FINDING 19
#define WIDE_SCREEN 100

static int pid_width(const struct listing *listing)
{
    uint32_t highest = 0;
    for (size_t i = 0; i < listing->count; i++)
        highest = MAX(highest, listing->lines[i].row->pid);
    return MAX(snprintf(NULL, 0, "%u", highest), (int)strlen("PID"));
}

static int value_width(enum metric_unit unit)
{
    return (int)strlen(unit == UNIT_RATIO                         ? "100%"
                       : unit == UNIT_COUNT || unit == UNIT_LEVEL ? "12.3k"
                                                                  : "12.3MB");
}

/* With the gap before it. */
static int width_of(const struct listing *listing, const struct column *column, int screen_width)
{
    switch (column->kind) {
    case COLUMN_PID:
        return 1 + pid_width(listing);
    case COLUMN_SPARKLINE:
        return 1 + MAX(LEAST_SPARKLINE_WIDTH, MIN(screen_width / 8 - 4, SPARKLINE_INTERVALS));
    case COLUMN_FINDING:
        return 1 + (screen_width >= WIDE_SCREEN ? WIDEST_FINDING : FINDING_WIDTH);
    case COLUMN_NAME:
        return 1 + LEAST_NAME_WIDTH;
    default:
        return 1 +
               MAX((int)strlen(column_title(column, false).text), value_width(column_unit(column)));
    }
}

static void fit_columns(struct listing *listing, int screen_width)
{
    const struct placement *columns = listing->view->columns;
    int spare = screen_width;
    int *name_width = NULL;
    memset(listing->widths, 0, sizeof(listing->widths));
    for (int rank = 0; rank < MAX_VIEW_COLUMNS; rank++) {
        int reserve = rank > LAST_MAIN_RANK ? MAX(AMPLE_NAME_WIDTH, screen_width / 4) : 0;
        for (size_t i = 0; columns[i].column; i++) {
            if (columns[i].rank != rank)
                continue;
            int width = width_of(listing, columns[i].column, screen_width);
            if (rank > 0 && width + excess(reserve, LEAST_NAME_WIDTH) > (uint64_t)MAX(spare, 0))
                continue;
            listing->widths[i] = width;
            spare -= width;
            if (columns[i].column->kind == COLUMN_NAME)
                name_width = &listing->widths[i];
        }
    }
    if (name_width)
        *name_width += MAX(spare, 0);
}

static bool is_right_aligned(const struct column *column)
{
    return column->kind == COLUMN_NUMBER || column->kind == COLUMN_PID;
}

/* The gap before a number is part of its cell, so that a '~' or a sign has room. */
static void put_in_cell(struct area cell, const struct column *column, enum style style,
                        const char *text)
{
    if (is_right_aligned(column)) {
        put_right(&cell, style, text);
    } else {
        bool roomy = column->kind == COLUMN_NAME && cell.width >= AMPLE_NAME_WIDTH * 2 / 3;
        cut_left(&cell, roomy ? 2 : 1);
        put(&cell, style, text);
    }
}

static void draw_titles(const struct console *console, struct area line)
{
    const struct listing *listing = console->listing;
    fill_line(line, STYLE_BAR, " ");
    for (size_t i = 0; listing->view->columns[i].column; i++) {
        const struct column *column = listing->view->columns[i].column;
        struct area cell = cut_left(&line, listing->widths[i]);
        struct short_text title = column_title(column, console->perspective.cumulative);
        put_in_cell(cell, column, STYLE_BAR, title.text);
        if (i != listing->sort)
            continue;
        int before_title = is_right_aligned(column) ? cell.width - (int)strlen(title.text) - 1 : 0;
        put_at(cell, 0, before_title, STYLE_BAR,
               glyph(listing_is_descending(listing) ? GLYPH_DESCENDING : GLYPH_ASCENDING));
        restyle_line(cell, STYLE_CHOSEN);
    }
}

static void draw_finding(struct area cell, const struct column *column,
                         const struct figures *figures)
{
    const char *id = leading_finding(figures);
    if (id)
        put_in_cell(cell, column, finding_style(id), id);
    else
        put_in_cell(cell, column, STYLE_FAINT, row_rest(figures->snapshot, figures->row).text);
}

static void draw_cell(const struct console *console, struct area cell, const struct column *column,
                      const struct figures *figures)
{
    enum style style = tally_is_active(figures->tally) ? STYLE_PLAIN : STYLE_FAINT;
    char *text = NULL;
    switch (column->kind) {
    case COLUMN_NUMBER:
        put_in_cell(cell, column, style, column_text(column, figures).text);
        break;
    case COLUMN_PID:
        text = figures->row->pid ? xformat("%u", figures->row->pid) : NULL;
        break;
    case COLUMN_SPARKLINE:
        cut_left(&cell, 1);
        draw_sparkline(cell, player_scene(&console->player), figures->row);
        break;
    case COLUMN_FINDING:
        draw_finding(cell, column, figures);
        break;
    case COLUMN_NAME:
        text = row_name(figures->row);
        break;
    }
    if (text)
        put_in_cell(cell, column, style, text);
    free(text);
}

static void draw_change(struct area cell, const struct column *column, const struct figures *now,
                        const struct figures *before)
{
    if (column->kind == COLUMN_NUMBER) {
        put_in_cell(cell, column, STYLE_LIMIT, column_change(column, now, before).text);
    } else if (column->kind == COLUMN_NAME) {
        bool is_new = !before->tally && tally_is_active(now->tally);
        put_in_cell(cell, column, STYLE_LIMIT,
                    is_new ? "new since the baseline" : changed_setting(now, before).text);
    } else if (column->kind == COLUMN_FINDING) {
        const char *was = leading_finding(before), *is = leading_finding(now);
        cut_left(&cell, 1);
        if (was && is && strcmp(was, is) != 0)
            put_format(&cell, STYLE_LIMIT, "was %s", was);
    }
}

static void draw_row(const struct console *console, struct area lines, size_t index)
{
    const struct listing *listing = console->listing;
    struct figures figures =
        figures_of(&console->perspective, console_snapshot(console), listing->lines[index].row);
    struct figures before = figures_at_baseline(&console->perspective, &figures);
    struct area first_line = lines;
    bool selected = index == listing->selected;
    for (size_t i = 0; listing->view->columns[i].column; i++) {
        const struct column *column = listing->view->columns[i].column;
        struct area cell = cut_left(&lines, listing->widths[i]);
        if (cell.width == 0)
            continue;
        struct area top = cut_top(&cell, 1);
        draw_cell(console, top, column, &figures);
        /* In reverse video a low bar would read as a high one. */
        if (selected)
            restyle_line(column->kind == COLUMN_SPARKLINE ? cut_left(&top, 1) : top, STYLE_CHOSEN);
        if (cell.height > 0)
            draw_change(cell, column, &figures, &before);
    }
    if (selected)
        put_at(first_line, 0, 0, STYLE_CHOSEN, ">");
}

static int lines_per_row(const struct console *console)
{
    return console->perspective.marked_ns ? 2 : 1;
}

int grid_height(const struct console *console)
{
    return 1 + (int)MAX(console->listing->count, 1) * lines_per_row(console);
}

static const char *why_empty(const struct console *console)
{
    if (player_scene(&console->player)->interval_count == 0)
        return "Waiting for the first interval.";
    if (console->listing->row_count == 0)
        return console->listing->view->when_empty;
    if (*console->listing->filter)
        return "No row matches the filter; Esc clears it.";
    return console->active_only ? "No row is active; o shows idle rows too."
                                : "Every process has exited; a shows their totals.";
}

void draw_grid(struct console *console, struct area area)
{
    struct listing *listing = console->listing;
    fit_columns(listing, area.width);
    draw_titles(console, cut_top(&area, 1));
    if (listing->count == 0)
        put_wrapped(&area, STYLE_PLAIN, why_empty(console));

    size_t room = (size_t)MAX(area.height / lines_per_row(console), 1);
    size_t first = MIN(listing->first_shown, excess(listing->count, room));
    first = MAX(MIN(first, listing->selected), excess(listing->selected + 1, room));
    listing->first_shown = first;
    console->page_lines = (int)room;
    for (size_t i = first; i < MIN(first + room, listing->count); i++)
        draw_row(console, cut_top(&area, lines_per_row(console)), i);
}
