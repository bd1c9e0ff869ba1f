/* What the console remembers of each row beyond the snapshot, kept in row->attachment. */
#pragma once

#include "model.h"
#include "timeline.h"

#define SPARKLINE_INTERVALS 32
#define MAX_TIMELINES 64

struct row_history {
    uint64_t key;
    struct timeline *timeline; /* NULL while none can be spared */
    uint64_t next_claim_ns;
    bool has_missed_events;
    uint64_t newest_interval;
    float depths[SPARKLINE_INTERVALS];
};

/* A snapshot whose rows carry histories. */
struct scene {
    const struct snapshot *snapshot;
    uint64_t interval_count;
};

/* All zeros is a history with no rows. */
struct history {
    struct scene scene;
    struct row *timeline_owners[MAX_TIMELINES];
    uint64_t favoured_key; /* this row gets a timeline even if another must lose its own */
};

struct model_listener history_listener(struct history *history);
void history_note_interval(struct history *history);

/* The same for the same process, statement, relation or device in a copy or a second replay. */
uint64_t row_key(const struct row *row);

const struct timeline *row_timeline(const struct row *row);

/* Whether it read while no timeline could be spared. */
bool row_missed_events(const struct row *row);

/* Mean reads in flight, for a row of any kind. NAN when unknown. */
double row_depth(const struct row *row, const struct tally *tally, uint64_t span_ns);

/* row_depth() so many intervals ago; NAN if the row was idle. */
double row_past_depth(const struct scene *scene, const struct row *row, uint64_t intervals_ago);

/* Calls visit() once for each row but the total. */
void snapshot_visit_rows(const struct snapshot *snapshot,
                         void (*visit)(void *context, struct row *row), void *context);
