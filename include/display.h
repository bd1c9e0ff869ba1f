/* Values and untrusted text, made fit for people to read. */
#pragma once

#include "metrics.h"

/* Returned by value, so that several can stand in one printf. */
struct short_text {
    char text[16];
};

/* Scaled to at most 6 ASCII characters: 12.3k, 1.5GB, 97%, 240us. NAN gives "-". */
struct short_text display_value(double value, enum metric_unit unit);

static inline struct short_text display_metric(enum metric_id id, const struct tally *tally)
{
    return display_value(metric_of(id, tally), metrics[id].unit);
}

/*
 * Valid UTF-8 on one line: control characters, bidirectional overrides and invalid bytes become
 * '?', and line breaks and tabs a space. The caller frees it. NULL gives "".
 */
char *inert_text(const char *text);

/*
 * At most max_buckets bars of equal width that cover depths 0 to depth_max, weighted in
 * milliseconds.
 */
size_t depth_buckets(const struct tally *tally, struct bucket *buckets, size_t max_buckets);
