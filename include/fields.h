/* What the formats have in common: exact numbers, the names of rows, histograms and settings. */
#pragma once

#include "findings.h"
#include "metrics.h"

#include <stdio.h>

#define FOR_EACH_METRIC(each)                                                                      \
    for (const struct metric *(each) = metrics; (each) < metrics + METRIC_COUNT; (each)++)

struct field_text {
    char text[32];
};

/* Six decimals, which is a nanosecond in milliseconds, less trailing zeros. Ignores the locale. */
void write_number(FILE *out, double value);

/* Exactly units / 10^decimals, less trailing zeros. */
void write_decimal(FILE *out, uint64_t units, unsigned decimals);

/* The same into memory that has DECIMAL_BYTES of room. Returns its end, which is not terminated. */
#define DECIMAL_BYTES 24
char *append_decimal(char *to, uint64_t units, unsigned decimals);

/* ISO 8601 in UTC, to the millisecond. */
struct field_text format_unix_time(uint64_t unix_ns);

static inline struct field_text format_time(const struct snapshot *snapshot, uint64_t time_ns)
{
    return format_unix_time(snapshot_unix_time_ns(snapshot, time_ns));
}

/* How much of this valid UTF-8 fits in max_bytes without splitting a character. */
size_t whole_characters(const char *text, size_t max_bytes);

/* As inert_text(), with runs of spaces closed up, and cut with "..." to at most max_bytes. */
char *inert_excerpt(const char *text, size_t max_bytes);

/* A string that is written piece by piece. It must stay at its address until text_end(). */
struct text_builder {
    FILE *out;
    char *text; /* the caller frees it */
    size_t length;
};

void text_begin(struct text_builder *builder);
const char *text_end(struct text_builder *builder);

static inline double ms_of(uint64_t duration_ns)
{
    return (double)duration_ns / NS_PER_MS;
}

/* Says which row this is. Exactly one getter is set; NULL and NAN mean unknown. */
struct key_column {
    const char *name;
    const char *(*text)(const struct row *row);
    double (*number)(const struct row *row);
};

/* Ends with a NULL name. */
const struct key_column *key_columns(enum row_kind kind);

static inline bool tally_is_partial(const struct tally *tally)
{
    return tally->gaps & GAP_LOST_EVENTS;
}

/* Reports list every backend, but only the other rows in which something happened. */
bool row_is_reported(const struct row *row, const struct tally *tally);

/* A backend or relation as people name it. Not yet inert; the caller frees it. */
char *row_label(const struct row *row);

/* The rows that did something, in order. The caller frees the list's items pointer. */
struct rows rank_rows(const struct rows *rows, int (*compare)(const void *, const void *));
int compare_by_reads(const void *a, const void *b);
int compare_by_waiting(const void *a, const void *b);

/* PostgreSQL's default where the server is NULL or does not say. */
uint32_t block_bytes_of(const struct server_record *server);

bool findings_include(const struct findings *findings, const char *id);

enum histogram_id {
    HISTOGRAM_DEPTH,
    HISTOGRAM_STALL,
    HISTOGRAM_LATENCY,
    HISTOGRAM_COUNT
};

struct histogram_kind {
    const char *name;
    const char *title;
    const char *weight_name;
    enum metric_id known_with;
};

extern const struct histogram_kind histogram_kinds[HISTOGRAM_COUNT];

/* NULL when the histogram is known, even if it is empty. */
const char *histogram_unknown_reason(enum histogram_id id, const struct tally *tally);

/* A bucket for each depth, or each doubling of microseconds. The caller frees them. */
struct bucket *histogram_buckets(enum histogram_id id, const struct tally *tally, size_t *count);

struct setting {
    const char *name;
    size_t offset; /* in struct server_settings */
};

#define SETTING_COUNT 11
extern const struct setting numeric_settings[SETTING_COUNT];

/* NAN if the server's version lacks it. */
double setting_value(const struct setting *setting, const struct server_settings *settings);

/* One that a session can change. */
struct session_setting {
    struct setting of_server;
    size_t offset; /* in struct session_settings */
};

#define SESSION_SETTING_COUNT 3
extern const struct session_setting session_settings[SESSION_SETTING_COUNT];

/* As of the tally's latest read. NAN if it has none, or the value is unknown. */
double session_setting_value(const struct session_setting *setting, const struct tally *tally);

/* A sentence on the waiting that EXPLAIN leaves out, or NULL if unknown. The caller frees it. */
char *describe_hidden_waiting(const struct tally *tally);
