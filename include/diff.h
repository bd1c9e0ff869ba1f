/* Compares two captures: src/diff/run.c sums each up, verdict.c judges, the others present. */
#pragma once

#include "findings.h"
#include "metrics.h"
#include "page.h"

enum side {
    BEFORE,
    AFTER,
    SIDES
};

extern const char *const side_names[SIDES];

struct run_statement {
    char *query;
    double calls; /* NAN when unknown, like blocks */
    double blocks;
};

/* What a comparison needs of one capture. */
struct run {
    const char *path;
    struct window_record window;
    uint64_t window_ns;
    uint64_t lost_events;
    bool has_server;
    struct server_record server; /* of the latest read, with its session's settings */
    struct tally total;
    double blocks; /* read_bytes in blocks, which is known even without PostgreSQL's counters */
    struct findings findings;
    struct run_statement *statements; /* those that ran, sorted by text */
    size_t statement_count;
    struct plot_data *plot_data; /* NULL unless plots were asked for */
};

/* Returns 0, or -1 after saying why. Either way the run must be freed. */
int run_load(struct run *run, const char *path, enum side side, bool with_plots);
void run_free(struct run *run);

/* Counts and times are divided by the blocks read; other metrics are as they are. */
double run_figure(const struct run *run, const struct metric *metric);

double run_blocks_per_call(const struct run *run);

struct statement_pair {
    const char *query;
    double blocks;                 /* in both runs together */
    double blocks_per_call[SIDES]; /* NAN if unknown, or if that run never called it */
};

/* The statements that read something in either run, most blocks first. The caller frees them. */
struct statement_pair *pair_statements(const struct run runs[SIDES], size_t *count);

enum outcome {
    OUTCOME_NO_REGRESSION,
    OUTCOME_REGRESSION,
    OUTCOME_UNKNOWN
};

struct verdict {
    enum outcome outcome;
    char reason[400];
};

struct verdict judge(const struct run runs[SIDES]);

#define MAX_CHANGED_SETTINGS 24

struct changed_setting {
    const char *name;
    char values[SIDES][80]; /* empty when unknown */
};

size_t changed_settings(const struct run runs[SIDES],
                        struct changed_setting changes[MAX_CHANGED_SETTINGS]);

void write_diff_page(const struct page *page, const struct run runs[SIDES],
                     const struct verdict *verdict);
void write_diff_json(FILE *out, const struct run runs[SIDES], const struct verdict *verdict);
