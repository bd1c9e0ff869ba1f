/* Depth and stalls over time in fixed memory: the finer the resolution, the shorter it is kept. */
#pragma once

#include "base.h"

#define TIMELINE_LEVELS 7 /* cells of 10 us, 100 us and so on up to 10 s */
#define TIMELINE_CELLS 512
#define TIMELINE_FINEST_NS (10 * NS_PER_US)

struct timeline_cell {
    float depth_area_ns;
    float stalled_ns;
    uint32_t peak;
};

/* Rings move on only with events, so a row that has gone idle keeps its last moments. */
struct timeline {
    uint64_t known_since_ns;
    uint64_t burst_began_ns; /* the first event after the latest lull */
    uint64_t latest_ns;
    struct timeline_level {
        uint64_t newest; /* cells are numbered from time 0 */
        struct timeline_cell cells[TIMELINE_CELLS];
    } levels[TIMELINE_LEVELS];
};

/* Averages over a span of time. Overlapping events add up. */
struct timeline_sample {
    double depth; /* NAN where nothing is kept */
    double stalled_share;
    uint32_t peak;
};

void timeline_reset(struct timeline *timeline, uint64_t known_since_ns);
void timeline_add(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns, uint32_t depth,
                  bool stalled);

/* span_ns is 1, 2 or 5 times a cell's length, and from_ns a multiple of it. */
struct timeline_sample timeline_sample(const struct timeline *timeline, uint64_t from_ns,
                                       uint64_t span_ns);
