/* Which of a row's tallies is on show, and the baseline that it is compared with. */
#pragma once

#include "history.h"

/* One row over one span of time. */
struct figures {
    const struct snapshot *snapshot;
    const struct row *row;
    const struct tally *tally;
    uint64_t span_ns;
    bool cumulative;
};

/* All zeros shows the last interval, with no baseline. */
struct perspective {
    bool cumulative;
    uint64_t marked_ns; /* 0 without a baseline */
    struct mark *marks;
};

/* With a baseline, cumulative figures start from it. Valid until the scene changes. */
struct figures figures_of(const struct perspective *perspective, const struct snapshot *snapshot,
                          const struct row *row);

/* The same, but a row that was idle in the last interval gives its cumulative figures. */
struct figures figures_to_inspect(const struct perspective *perspective,
                                  const struct snapshot *snapshot, const struct row *row);

/* Says what span they cover. */
const char *figures_span_name(const struct figures *figures);

/* What figures_to_inspect() gave at the baseline. The tally is NULL if the row had none. */
struct figures figures_at_baseline(const struct perspective *perspective,
                                   const struct figures *now);

void baseline_mark(struct perspective *perspective, const struct snapshot *snapshot);
void baseline_clear(struct perspective *perspective);
