/* Words for rows and times. Where a char * is returned, the caller frees it. */
#pragma once

#include "canvas.h"
#include "display.h"
#include "figures.h"

/* For the name column. */
char *row_name(const struct row *row);

/* Says which row it is, without the statement. */
char *row_title(const struct row *row);

/* NULL if it has none. */
const char *row_query(const struct row *row);

struct phrase {
    char text[80];
};

/* "exited" or "idle 12s"; empty if it was active in the last interval. */
struct phrase row_rest(const struct snapshot *snapshot, const struct row *row);

/* The id of the costliest finding; NULL if the figures are empty or cannot be diagnosed. */
const char *leading_finding(const struct figures *figures);
bool can_be_diagnosed(const struct figures *figures);
enum style finding_style(const char *finding_id);

/* The first session setting that differs, as "1->32 name"; empty if none does. */
struct phrase changed_setting(const struct figures *now, const struct figures *before);

/* A length of time that people chose: "100ms", "1.5s". */
struct short_text span_text(uint64_t span_ns);

/* Minutes and seconds, with as many decimals as it takes to tell steps of this size apart. */
struct phrase elapsed_text(uint64_t elapsed_ns, uint64_t step_ns);

/* The next longer or shorter length of the form 1, 2 or 5 times a power of ten. */
uint64_t next_round_span(uint64_t span_ns, int direction);
