#include "timeline.h"

#include <math.h>
#include <string.h>

#define LEVEL_RATIO 10
#define LULL_NS (2 * NS_PER_SECOND)

void timeline_reset(struct timeline *timeline, uint64_t known_since_ns)
{
    memset(timeline, 0, sizeof(*timeline));
    timeline->known_since_ns = known_since_ns;
}

static uint64_t oldest_cell(const struct timeline_level *level)
{
    return excess(level->newest, TIMELINE_CELLS - 1);
}

static void advance(struct timeline_level *level, uint64_t newest)
{
    for (uint64_t stale = MIN(newest - level->newest, TIMELINE_CELLS); stale > 0; stale--)
        level->cells[(newest - stale + 1) % TIMELINE_CELLS] = (struct timeline_cell){0};
    level->newest = newest;
}

static void add_to_cell(struct timeline_cell *cell, uint64_t length_ns, uint32_t depth,
                        bool stalled)
{
    float length = (float)(int64_t)length_ns;
    cell->depth_area_ns += length * (float)depth;
    cell->stalled_ns += stalled ? length : 0;
    cell->peak = MAX(cell->peak, depth);
}

static void add_across_cells(struct timeline_level *level, uint64_t cell_ns, uint64_t from_ns,
                             uint64_t to_ns, uint32_t depth, bool stalled)
{
    uint64_t last = (to_ns - 1) / cell_ns;
    if (last > level->newest)
        advance(level, last);
    for (uint64_t number = MAX(from_ns / cell_ns, oldest_cell(level)); number <= last; number++) {
        uint64_t start_ns = number * cell_ns;
        uint64_t length_ns = MIN(to_ns - start_ns, cell_ns) - excess(from_ns, start_ns);
        add_to_cell(&level->cells[number % TIMELINE_CELLS], length_ns, depth, stalled);
    }
}

void timeline_add(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns, uint32_t depth,
                  bool stalled)
{
    if (to_ns <= from_ns)
        return;
    if (timeline->latest_ns == 0 || from_ns > timeline->latest_ns + LULL_NS)
        timeline->burst_began_ns = from_ns;
    timeline->latest_ns = MAX(timeline->latest_ns, to_ns);

    /* This runs several times for each read. Most events fall within the newest cell. */
    uint64_t cell_ns = TIMELINE_FINEST_NS;
    for (int i = 0; i < TIMELINE_LEVELS; i++, cell_ns *= LEVEL_RATIO) {
        struct timeline_level *level = &timeline->levels[i];
        uint64_t start_ns = level->newest * cell_ns;
        if (from_ns >= start_ns && to_ns - start_ns <= cell_ns)
            add_to_cell(&level->cells[level->newest % TIMELINE_CELLS], to_ns - from_ns, depth,
                        stalled);
        else
            add_across_cells(level, cell_ns, from_ns, to_ns, depth, stalled);
    }
}

static struct timeline_sample average(const struct timeline_level *level, uint64_t first,
                                      uint64_t count, uint64_t cell_ns)
{
    struct timeline_sample sample = {0};
    double span_ns = (double)(count * cell_ns);
    for (uint64_t i = 0; i < count && first + i <= level->newest; i++) {
        const struct timeline_cell *cell = &level->cells[(first + i) % TIMELINE_CELLS];
        sample.depth += cell->depth_area_ns / span_ns;
        sample.stalled_share += cell->stalled_ns / span_ns;
        sample.peak = MAX(sample.peak, cell->peak);
    }
    return sample;
}

struct timeline_sample timeline_sample(const struct timeline *timeline, uint64_t from_ns,
                                       uint64_t span_ns)
{
    /* A cell twice the span may stand in for it; a coarser one would smooth the truth away. */
    uint64_t cell_ns = TIMELINE_FINEST_NS;
    for (int i = 0; i < TIMELINE_LEVELS && cell_ns <= 2 * span_ns; i++, cell_ns *= LEVEL_RATIO) {
        const struct timeline_level *level = &timeline->levels[i];
        uint64_t first = from_ns / cell_ns;
        if (from_ns + span_ns > timeline->known_since_ns && first >= oldest_cell(level))
            return average(level, first, MAX(span_ns / cell_ns, 1), cell_ns);
    }
    return (struct timeline_sample){.depth = NAN};
}
