#include "canvas.h"

#include "display.h"

#include <curses.h>
#include <langinfo.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

#define OWN_COLOUR (-1)

/* No yellow, white, black or blue: each is hard to read on some common background. */
static const struct {
    attr_t attributes;
    short colour;
} styles[STYLE_COUNT] = {
    [STYLE_PLAIN] = {A_NORMAL, OWN_COLOUR},    [STYLE_FAINT] = {A_DIM, OWN_COLOUR},
    [STYLE_STRONG] = {A_BOLD, OWN_COLOUR},     [STYLE_HEADING] = {A_BOLD, COLOR_CYAN},
    [STYLE_BAR] = {A_REVERSE, COLOR_GREEN},    [STYLE_CHOSEN] = {A_REVERSE, COLOR_CYAN},
    [STYLE_DEPTH] = {A_NORMAL, COLOR_CYAN},    [STYLE_STALL] = {A_NORMAL, COLOR_RED},
    [STYLE_LIMIT] = {A_NORMAL, COLOR_MAGENTA}, [STYLE_GOOD] = {A_NORMAL, COLOR_GREEN},
    [STYLE_ALARM] = {A_BOLD, COLOR_RED},
};

/* In ASCII, then in UTF-8. */
static const char *const glyphs[GLYPH_COUNT][2] = {
    [GLYPH_RULE] = {"-", "─"},      [GLYPH_AXIS] = {"|", "│"},     [GLYPH_LIMIT] = {"-", "╌"},
    [GLYPH_PEAK] = {"'", "·"},      [GLYPH_ELLIPSIS] = {">", "…"}, [GLYPH_DESCENDING] = {"v", "▼"},
    [GLYPH_ASCENDING] = {"^", "▲"}, [GLYPH_BECAME] = {"->", "→"},  [GLYPH_FULL] = {"#", "█"},
};

static const char *const heights[2][EIGHTHS + 1] = {
    {" ", "_", ".", ",", ":", "=", "+", "*", "#"},
    {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"},
};

static bool is_utf8;
static bool has_colour;
static struct area visible_rows;

void canvas_set_up(void)
{
    const char *no_color = getenv("NO_COLOR");
    is_utf8 = strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
    has_colour = !(no_color && *no_color) && has_colors() && start_color() == OK &&
                 use_default_colors() == OK;
    for (int style = 1; has_colour && style < STYLE_COUNT; style++)
        init_pair((short)style, styles[style].colour, OWN_COLOUR);
}

static short pair_of(enum style style)
{
    return (short)(has_colour ? style : 0);
}

struct area canvas_begin(void)
{
    erase();
    visible_rows = (struct area){.height = LINES, .width = COLS};
    return visible_rows;
}

void canvas_show(void)
{
    refresh();
}

void canvas_repaint(void)
{
    clearok(curscr, TRUE);
}

void canvas_clip(struct area rows)
{
    visible_rows = rows;
}

static bool is_visible(struct area line)
{
    return line.height > 0 && line.width > 0 && line.top >= visible_rows.top &&
           line.top < visible_rows.top + visible_rows.height;
}

const char *glyph(enum glyph which)
{
    return glyphs[which][is_utf8];
}

const char *glyph_of_height(int eighths)
{
    return heights[is_utf8][MAX(0, MIN(eighths, EIGHTHS))];
}

/* Joiners and variation selectors, over whose width terminals disagree. */
static bool shifts_neighbours(wchar_t character)
{
    return (character >= 0x200b && character <= 0x200f) ||
           (character >= 0xfe00 && character <= 0xfe0f);
}

/* Characters that this locale can show, each of a known width. The caller frees them. */
static wchar_t *printable(const char *text)
{
    char *inert = inert_text(text);
    wchar_t *wide = xalloc(strlen(inert) + 1, sizeof(*wide));
    size_t length = 0;
    for (const char *at = inert; *at;) {
        wchar_t character = (unsigned char)*at;
        if (character >= 0x80 && (!is_utf8 || mbtowc(&character, at, MB_CUR_MAX) < 0))
            character = L'?';
        do
            at++;
        while ((*at & 0xc0) == 0x80);

        int width = wcwidth(character);
        if (width < 0 || (width == 0 && length == 0))
            wide[length++] = L'?';
        else if (!shifts_neighbours(character))
            wide[length++] = character;
    }
    free(inert);
    return wide;
}

int text_width(const char *text)
{
    wchar_t *wide = printable(text);
    int width = wcswidth(wide, wcslen(wide));
    free(wide);
    return width;
}

struct area cut_top(struct area *area, int count)
{
    struct area piece = *area;
    piece.height = MAX(0, MIN(count, area->height));
    area->top += piece.height;
    area->height -= piece.height;
    return piece;
}

struct area cut_bottom(struct area *area, int count)
{
    struct area piece = *area;
    *area = cut_top(&piece, piece.height - count);
    return piece;
}

struct area cut_left(struct area *area, int count)
{
    struct area piece = *area;
    piece.width = MAX(0, MIN(count, area->width));
    area->left += piece.width;
    area->width -= piece.width;
    return piece;
}

struct area cut_right(struct area *area, int count)
{
    struct area piece = *area;
    *area = cut_left(&piece, piece.width - count);
    return piece;
}

/* How many of the characters fit in so many cells. */
static int fitting(const wchar_t *wide, int cells)
{
    int count = 0;
    while (wide[count] && (cells -= wcwidth(wide[count])) >= 0)
        count++;
    return count;
}

static void put_characters(struct area *line, enum style style, const wchar_t *wide, int count)
{
    struct area used = cut_left(line, wcswidth(wide, (size_t)count));
    if (!is_visible(used))
        return;
    attr_set(styles[style].attributes, pair_of(style), NULL);
    mvaddnwstr(used.top, used.left, wide, count);
}

static void put_shortened(struct area *line, enum style style, wchar_t *wide)
{
    int count = fitting(wide, line->width);
    if (wide[count] && line->width > 0) {
        count = fitting(wide, line->width - 1);
        mbtowc(&wide[count++], glyph(GLYPH_ELLIPSIS), MB_CUR_MAX);
    }
    put_characters(line, style, wide, count);
}

void put(struct area *line, enum style style, const char *text)
{
    wchar_t *wide = printable(text);
    put_shortened(line, style, wide);
    free(wide);
}

void put_format(struct area *line, enum style style, const char *format, ...)
{
    char text[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(text, sizeof(text), format, values);
    va_end(values);
    put(line, style, text);
}

void put_right(struct area *line, enum style style, const char *text)
{
    struct area end = cut_right(line, text_width(text));
    put(&end, style, text);
}

void put_field(struct area *line, const char *label, enum style style, const char *value)
{
    int between = *label && *value;
    if (text_width(label) + between + text_width(value) > line->width)
        return;
    put(line, STYLE_PLAIN, label);
    cut_left(line, between);
    put(line, style, value);
    cut_left(line, 2);
}

void put_wrapped(struct area *page, enum style style, const char *text)
{
    wchar_t *wide = printable(text);
    for (wchar_t *rest = wide; *rest && page->height > 0;) {
        struct area line = cut_top(page, 1);
        int count = fitting(rest, line.width);
        if (page->height == 0 || !rest[count] || count == 0) {
            put_shortened(&line, style, rest);
            break;
        }
        int space = count;
        while (space > 0 && rest[space] != L' ')
            space--;
        count = space > 0 ? space : count;
        put_characters(&line, style, rest, count);
        rest += count + wcsspn(rest + count, L" ");
    }
    free(wide);
}

void put_at(struct area area, int row, int column, enum style style, const char *text)
{
    if (row < 0 || column < 0)
        return;
    cut_top(&area, row);
    cut_left(&area, column);
    put(&area, style, text);
}

void fill_line(struct area line, enum style style, const char *text)
{
    for (int column = 0; column < line.width; column++)
        put_at(line, 0, column, style, text);
}

void restyle_line(struct area line, enum style style)
{
    if (is_visible(line))
        mvchgat(line.top, line.left, line.width, styles[style].attributes, pair_of(style), NULL);
}
