/* One file with no scripts, whose policy forbids the browser to load anything. */
#include "display.h"
#include "fields.h"
#include "html.h"

#include <math.h>
#include <string.h>

#define CHART_WIDTH 460
#define LABEL_WIDTH 120
#define LONGEST_BAR 240
#define BAR_HEIGHT 16
#define BAR_GAP 4

static const char style[] =
    ":root{color-scheme:light dark;--ink:#1c2330;--faint:#5d6675;--rule:#d9dde4;--wash:#f3f5f8;"
    "--paper:#fff;--c0:#2a6fb0;--c1:#d9822b;--c2:#2f9e74;--c3:#a05fb4;--c4:#8a919c;--stall:#d1453b}"
    "@media(prefers-color-scheme:dark){:root{--ink:#e3e7ee;--faint:#9aa3b2;--rule:#39404d;"
    "--wash:#20252e;--paper:#15181e;--c0:#62a5e3;--stall:#ef6b61}}"
    "body{font:15px/1.45 system-ui,sans-serif;color:var(--ink);background:var(--paper);"
    "max-width:960px;margin:24px auto;padding:0 16px;overflow-wrap:anywhere}"
    "h1{font-size:24px;margin:0 0 8px}"
    "h2{font-size:18px;margin:28px 0 10px;padding-bottom:4px;border-bottom:1px solid var(--rule)}"
    "p{margin:3px 0}"
    ".lead{font-weight:600;margin-top:10px;padding-left:10px;border-left:3px solid var(--c0)}"
    ".detail{margin-left:13px}"
    ".code{font:13px/1.4 monospace;background:var(--wash);margin-top:20px;padding:8px}"
    "table{border-collapse:collapse;margin:8px 0;font-variant-numeric:tabular-nums}"
    "td,th{padding:2px 10px;border-bottom:1px solid var(--rule);text-align:left}"
    "th{color:var(--faint);font-size:13px}.r{text-align:right;white-space:nowrap}"
    "figure{margin:12px 0}figcaption{font-weight:600;font-size:14px}"
    "figcaption span{font-weight:400;margin-left:14px;color:var(--faint)}"
    "figcaption i{display:inline-block;width:10px;height:10px;margin-right:5px;"
    "background:currentColor}"
    ".chart{display:inline-block;vertical-align:top;width:460px;max-width:100%;margin-right:12px}"
    "svg{display:block;width:100%}text{font-size:12px;fill:var(--faint)}"
    ".c0{color:var(--c0)}.c1{color:var(--c1)}.c2{color:var(--c2)}.c3{color:var(--c3)}"
    ".c4{color:var(--c4)}.stall{color:var(--stall)}.rule{stroke:var(--rule)}"
    ".fill{fill:currentColor}.wash{fill:currentColor;opacity:.25}"
    ".line,.dots{fill:none;stroke:currentColor}.dots{stroke-width:3;stroke-linecap:round}"
    "details{margin-top:28px}";

void write_escaped(FILE *out, const char *inert)
{
    for (const char *at = inert; *at; at++) {
        if (strchr("<>&\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
    }
}

static void write_element(FILE *out, const char *tag, const char *class, const char *inert)
{
    fprintf(out, class ? "<%s class=\"%s\">" : "<%s>", tag, class);
    write_escaped(out, inert);
    fprintf(out, "</%s>", tag);
}

static void write_head(FILE *out, const char *title)
{
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\""
          " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width\">\n",
          out);
    write_element(out, "title", NULL, title);
    fprintf(out, "\n<style>%s</style>\n</head>\n<body>\n", style);
    write_element(out, "h1", NULL, title);
    fputc('\n', out);
}

static void write_heading(FILE *out, const char *title)
{
    write_element(out, "h2", NULL, title);
    fputc('\n', out);
}

static void write_paragraph(FILE *out, enum paragraph_kind kind, const char *text)
{
    static const char *const classes[] = {
        [PARAGRAPH_LEAD] = "lead", [PARAGRAPH_DETAIL] = "detail", [PARAGRAPH_CODE] = "code"};
    write_element(out, "p", classes[kind], text);
    fputc('\n', out);
}

static void write_grid(FILE *out, const struct grid *grid)
{
    size_t column_count = strlen(grid->alignment);
    fputs("<table>\n", out);
    for (size_t i = 0; i < grid->cell_count; i++) {
        size_t column = i % column_count;
        if (column == 0)
            fputs("<tr>", out);
        write_element(out, grid->has_header && i < column_count ? "th" : "td",
                      grid->alignment[column] == 'r' ? "r" : NULL, grid->cells[i]);
        if (column + 1 == column_count || i + 1 == grid->cell_count)
            fputs("</tr>\n", out);
    }
    fputs("</table>\n", out);
}

static void write_bar(FILE *out, const struct chart *chart, size_t bar, size_t series, int top)
{
    int length = (int)ceil(chart_length(chart, bar, series) * LONGEST_BAR);
    fprintf(out, "<rect class=\"fill c%zu\" x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>", series,
            LABEL_WIDTH, top + 1, length, BAR_HEIGHT - 2);
    fprintf(out, "<text x=\"%d\" y=\"%d\">%s", LABEL_WIDTH + length + 5, top + BAR_HEIGHT - 4,
            display_value(chart->bars[bar].values[series], chart->unit).text);
    double share = chart_share(chart, bar, series);
    if (share > 0)
        fprintf(out, " (%s)", display_value(share, UNIT_RATIO).text);
    fputs("</text>\n", out);
}

static void write_chart(FILE *out, const struct chart *chart)
{
    fprintf(out, "<figure class=\"chart\"><figcaption>%s", chart->title);
    for (size_t series = 0; chart->series_count > 1 && series < chart->series_count; series++)
        fprintf(out, "<span><i class=\"c%zu\"></i>%s</span>", series, chart->series_names[series]);

    int row_height = (int)chart->series_count * BAR_HEIGHT + BAR_GAP;
    fprintf(out, "</figcaption>\n<svg viewBox=\"0 0 %d %d\">\n", CHART_WIDTH,
            (int)chart->bar_count * row_height + BAR_GAP);
    for (size_t bar = 0; bar < chart->bar_count; bar++) {
        int top = BAR_GAP + (int)bar * row_height;
        fprintf(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"end\">", LABEL_WIDTH - 6,
                top + (row_height + BAR_GAP) / 2);
        write_escaped(out, chart->bars[bar].label);
        fputs("</text>", out);
        for (size_t series = 0; series < chart->series_count; series++)
            write_bar(out, chart, bar, series, top + (int)series * BAR_HEIGHT);
    }
    fputs("</svg></figure>\n", out);
}

/* The page travels to people who do not have the manual. */
static void write_glossary_and_close(FILE *out)
{
    fputs("<details><summary>What the figures mean</summary>\n<table>\n", out);
    FOR_EACH_METRIC (metric) {
        fputs("<tr>", out);
        write_element(out, "td", "r", metric->name);
        write_element(out, "td", "r", metric->title);
        write_element(out, "td", NULL, metric->help);
        fputs("</tr>\n", out);
    }
    fputs("</table>\n</details>\n</body>\n</html>\n", out);
}

const struct page_format html_format = {
    .open = write_head,
    .heading = write_heading,
    .paragraph = write_paragraph,
    .grid = write_grid,
    .chart = write_chart,
    .plots = write_plots,
    .close = write_glossary_and_close,
};
