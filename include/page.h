/*
 * A document for people, composed once and written as text or as HTML. Every text handed to a
 * page may be hostile.
 */
#pragma once

#include "findings.h"
#include "metrics.h"

#include <stdio.h>

enum paragraph_kind {
    PARAGRAPH_PLAIN,
    PARAGRAPH_LEAD,   /* a finding, a verdict or a warning */
    PARAGRAPH_DETAIL, /* belongs to the paragraph before */
    PARAGRAPH_CODE,   /* a statement */
};

/* A table, filled row by row. */
struct grid {
    const char *alignment; /* 'l' or 'r' for each column */
    bool has_header;
    char **cells; /* inert */
    size_t cell_count;
};

#define MAX_SERIES 2
#define MAX_BARS MAX_DURATION_BUCKETS

struct bar {
    char label[40];
    double values[MAX_SERIES]; /* NAN when unknown */
};

/* Each series is drawn as shares of its own sum. */
struct chart {
    const char *title;
    const char *series_names[MAX_SERIES]; /* needed only for two */
    size_t series_count;
    enum metric_unit unit;
    struct bar bars[MAX_BARS];
    size_t bar_count;
};

struct plot_data;

struct page_format {
    void (*open)(FILE *out, const char *title);
    void (*heading)(FILE *out, const char *title);
    void (*paragraph)(FILE *out, enum paragraph_kind kind, const char *inert);
    void (*grid)(FILE *out, const struct grid *grid);
    void (*chart)(FILE *out, const struct chart *chart);
    void (*plots)(FILE *out, struct plot_data *const *sets, size_t count); /* may be NULL */
    void (*close)(FILE *out);
};

extern const struct page_format text_format;
extern const struct page_format html_format;

struct page {
    FILE *out;
    const struct page_format *format;
};

void page_heading(const struct page *page, const char *title);
void page_say(const struct page *page, enum paragraph_kind kind, const char *format, ...)
    PRINTF_LIKE(3);
void page_finding(const struct page *page, const struct finding *finding, bool with_details);

void grid_add(struct grid *grid, const char *text);

/* Writes the grid and frees its cells. */
void page_grid(const struct page *page, struct grid *grid);

/* Each takes a tally for each of the chart's series, and adds the title, unit and bars. */
void chart_of_depths(struct chart *chart, const struct tally *const *tallies);
void chart_of_budgets(struct chart *chart, const struct tally *const *tallies);

/* NAN when the value is unknown or the series is empty. */
double chart_share(const struct chart *chart, size_t bar, size_t series);

/* From 0 to 1, where 1 is the chart's longest bar. */
double chart_length(const struct chart *chart, size_t bar, size_t series);
