/*
 * Drawing. Layout is done by cutting pieces off rectangles, and nothing is drawn outside its
 * rectangle, so no window is too small. All text is made inert on its way to the screen.
 */
#pragma once

#include "base.h"

struct area {
    int top;
    int left;
    int height;
    int width;
};

enum style {
    STYLE_PLAIN,
    STYLE_FAINT,
    STYLE_STRONG,
    STYLE_HEADING,
    STYLE_BAR, /* a band across the screen */
    STYLE_CHOSEN,
    STYLE_DEPTH,
    STYLE_STALL,
    STYLE_LIMIT,
    STYLE_GOOD,
    STYLE_ALARM,
    STYLE_COUNT,
};

enum glyph {
    GLYPH_RULE,
    GLYPH_AXIS,
    GLYPH_LIMIT,
    GLYPH_PEAK,
    GLYPH_ELLIPSIS,
    GLYPH_DESCENDING,
    GLYPH_ASCENDING,
    GLYPH_BECAME,
    GLYPH_FULL,
    GLYPH_COUNT,
};

#define EIGHTHS 8

void canvas_set_up(void);

/* Starts a frame and returns the whole screen. */
struct area canvas_begin(void);
void canvas_show(void);

/* Makes the next frame repaint every cell. */
void canvas_repaint(void);

/* Keeps drawing to these rows, for a page that scrolls behind them. */
void canvas_clip(struct area rows);

/* ASCII unless the locale is UTF-8. */
const char *glyph(enum glyph which);
const char *glyph_of_height(int eighths);

/* In screen cells. */
int text_width(const char *text);

/* Each cuts as much as there is, up to count, off one side of the area and returns it. */
struct area cut_top(struct area *area, int count);
struct area cut_bottom(struct area *area, int count);
struct area cut_left(struct area *area, int count);
struct area cut_right(struct area *area, int count);

/* These write on the area's first line and cut off what they used. Long text is shortened. */
void put(struct area *line, enum style style, const char *text);
void put_format(struct area *line, enum style style, const char *format, ...) PRINTF_LIKE(3);
void put_right(struct area *line, enum style style, const char *text);

/* "label value" and a gap, or nothing if that does not fit. Either part may be empty. */
void put_field(struct area *line, const char *label, enum style style, const char *value);

/* Cuts off the lines that it used. */
void put_wrapped(struct area *page, enum style style, const char *text);

/* One glyph, placed from the area's corner. */
void put_at(struct area area, int row, int column, enum style style, const char *text);

void fill_line(struct area line, enum style style, const char *text);
void restyle_line(struct area line, enum style style);
