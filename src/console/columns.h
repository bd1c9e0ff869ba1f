/* The columns and the views made of them. Tables, sorting and help all derive from these. */
#pragma once

#include "display.h"
#include "figures.h"
#include "options.h"

enum column_kind {
    COLUMN_NUMBER,
    COLUMN_PID,
    COLUMN_SPARKLINE,
    COLUMN_FINDING,
    COLUMN_NAME, /* takes the width that is left */
};

struct column {
    enum column_kind kind;
    const struct metric *metric; /* gives whichever of the rest is not set */
    const char *name;            /* in a view's own CSV */
    const char *title;
    const char *help;
    double (*compute)(const struct figures *figures);
    enum metric_unit unit;
    bool adds_up;
};

#define METRIC_COLUMN(name) (&(const struct column){.metric = &metrics[METRIC_##name]})

/* A column in a view. As the screen narrows, the highest rank goes first. */
struct placement {
    const struct column *column;
    int rank;
};

/* Higher ranks are shown only once the name has ample room. */
#define LAST_MAIN_RANK 9
#define MAX_VIEW_COLUMNS 28
#define VIEW_COUNT 4

struct view {
    const char *title;
    const char *help;
    const char *when_empty;
    size_t row_lists[2];   /* offsets in struct snapshot; the second may be 0 */
    size_t default_sort;   /* index into columns */
    bool has_report_table; /* else its CSV has the columns below */
    enum table_by report_table;
    struct placement columns[MAX_VIEW_COLUMNS]; /* ends with a NULL column */
};

extern const struct view views[VIEW_COUNT];

/* The share of active time spent in stalls. */
extern const struct column stall_share_column;

struct short_text column_title(const struct column *column, bool cumulative);
const char *column_name(const struct column *column);
const char *column_help(const struct column *column);
enum metric_unit column_unit(const struct column *column);
bool column_is_rate(const struct column *column, bool cumulative);

/* Counts and bytes are per second unless cumulative. NAN when unknown. */
double column_value(const struct column *column, const struct figures *figures);

/* With a leading '~' if lost events left it partial. */
struct short_text column_text(const struct column *column, const struct figures *figures);

/* Empty if they cannot be compared. */
struct short_text column_change(const struct column *column, const struct figures *now,
                                const struct figures *before);
