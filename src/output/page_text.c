/* Lines are measured in bytes, which UTF-8 never has fewer of than columns, in any locale. */
#include "display.h"
#include "fields.h"
#include "page.h"

#include <math.h>
#include <string.h>

#define LINE_COLUMNS 72
#define INDENT_COLUMNS 2
#define MAX_GRID_COLUMNS 16
#define MAX_LABEL_COLUMNS 20
#define BAR_FIGURE_COLUMNS 14 /* " 12.3ms  45% " and a gap before the next series */

static void write_wrapped(FILE *out, const char *text, const char *first_margin, const char *margin)
{
    for (const char *prefix = first_margin; *text; prefix = margin) {
        size_t length = whole_characters(text, LINE_COLUMNS - strlen(prefix));
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
        if (space && space > text)
            length = space - text;
        while (length > 1 && text[length - 1] == ' ')
            length--;
        fprintf(out, "%s%.*s\n", prefix, (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static void write_underlined(FILE *out, const char *title, char rule)
{
    fprintf(out, "%s\n", title);
    for (const char *at = title; *at; at++)
        fputc(rule, out);
    fputc('\n', out);
}

static void write_title(FILE *out, const char *title)
{
    write_underlined(out, title, '=');
}

static void write_heading(FILE *out, const char *title)
{
    fputc('\n', out);
    write_underlined(out, title, '-');
}

static void write_paragraph(FILE *out, enum paragraph_kind kind, const char *text)
{
    static const char *const margins[][2] = {
        [PARAGRAPH_PLAIN] = {"", "  "},
        [PARAGRAPH_LEAD] = {"* ", "  "},
        [PARAGRAPH_DETAIL] = {"  ", "    "},
        [PARAGRAPH_CODE] = {"| ", "| "},
    };
    if (kind == PARAGRAPH_CODE)
        fputc('\n', out);
    write_wrapped(out, text, margins[kind][0], margins[kind][1]);
}

/* Returns the gap between columns. The first column gets the room that the others leave. */
static int measure_grid(const struct grid *grid, int widths[MAX_GRID_COLUMNS])
{
    int column_count = (int)strlen(grid->alignment);
    for (size_t i = 0; i < grid->cell_count; i++)
        widths[i % column_count] = MAX(widths[i % column_count], (int)strlen(grid->cells[i]));

    int room = LINE_COLUMNS;
    for (int column = 1; column < column_count; column++)
        room -= widths[column];
    int gap = room - widths[0] >= 2 * (column_count - 1) ? 2 : 1;
    widths[0] = MAX(0, MIN(widths[0], room - gap * (column_count - 1)));
    return gap;
}

static void write_grid(FILE *out, const struct grid *grid)
{
    int widths[MAX_GRID_COLUMNS] = {0};
    int gap = measure_grid(grid, widths);
    size_t column_count = strlen(grid->alignment);

    for (size_t i = 0; i < grid->cell_count; i++) {
        size_t column = i % column_count;
        const char *cell = grid->cells[i];
        if (column == 0 && (int)strlen(cell) > widths[0]) {
            write_wrapped(out, cell, "", "  ");
            cell = "";
        }
        if (grid->alignment[column] == 'r')
            fprintf(out, "%*s%*s", column ? gap : 0, "", widths[column], cell);
        else
            fprintf(out, "%*s%-*s", column ? gap : 0, "", widths[column], cell);
        if (column + 1 == column_count || i + 1 == grid->cell_count)
            fputc('\n', out);
    }
}

static void write_bar(FILE *out, const struct chart *chart, size_t bar, size_t series, int room)
{
    fprintf(out, " %6s %4s", display_value(chart->bars[bar].values[series], chart->unit).text,
            display_value(chart_share(chart, bar, series), UNIT_RATIO).text);
    int length = (int)lround(chart_length(chart, bar, series) * room);
    int end = series + 1 < chart->series_count ? room + 1 : length;
    if (end > 0)
        fputc(' ', out);
    for (int at = 0; at < end; at++)
        fputc(at < length ? '#' : ' ', out);
}

static void write_chart(FILE *out, const struct chart *chart)
{
    int label_columns = 0;
    for (size_t bar = 0; bar < chart->bar_count; bar++)
        label_columns = MAX(label_columns, (int)strnlen(chart->bars[bar].label, MAX_LABEL_COLUMNS));
    int series_columns = (LINE_COLUMNS - INDENT_COLUMNS - label_columns) / (int)chart->series_count;

    fprintf(out, "\n%s\n", chart->title);
    if (chart->series_count > 1)
        fprintf(out, "%*s %-*s%s\n", INDENT_COLUMNS + label_columns, "", series_columns,
                chart->series_names[0], chart->series_names[1]);
    for (size_t bar = 0; bar < chart->bar_count; bar++) {
        fprintf(out, "%*.*s", INDENT_COLUMNS + label_columns, label_columns,
                chart->bars[bar].label);
        for (size_t series = 0; series < chart->series_count; series++)
            write_bar(out, chart, bar, series, series_columns - BAR_FIGURE_COLUMNS);
        fputc('\n', out);
    }
}

static void write_nothing(FILE *out)
{
}

const struct page_format text_format = {
    .open = write_title,
    .heading = write_heading,
    .paragraph = write_paragraph,
    .grid = write_grid,
    .chart = write_chart,
    .close = write_nothing,
};
