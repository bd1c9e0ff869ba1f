#include "timeline.h"
#include "fields.h"

#include <string.h>

#define FIRST_SLOT_SHIFT 10
#define RELATION_LABEL_BYTES 48

static void double_slots(struct timeline *timeline)
{
    for (size_t i = 0; i < TIMELINE_SLOTS / 2; i++) {
        struct timeline_slot early = timeline->slots[2 * i];
        struct timeline_slot late = timeline->slots[2 * i + 1];
        timeline->slots[i] = (struct timeline_slot){
            .depth_area_ns = early.depth_area_ns + late.depth_area_ns,
            .stall_ns = early.stall_ns + late.stall_ns,
            .depth_max = MAX(early.depth_max, late.depth_max),
        };
    }
    memset(&timeline->slots[TIMELINE_SLOTS / 2], 0, sizeof(timeline->slots) / 2);
    timeline->slot_count = (timeline->slot_count + 1) / 2;
    timeline->slot_shift++;
}

/* Depth 0 stands for a stall. */
static void spread(struct timeline *timeline, uint64_t from_ns, uint64_t to_ns, uint32_t depth)
{
    if (timeline->slot_count == 0)
        timeline->first_ns = from_ns;
    from_ns = excess(from_ns, timeline->first_ns);
    to_ns = MIN(excess(to_ns, timeline->first_ns), (uint64_t)INT64_MAX);
    while (to_ns >> timeline->slot_shift >= TIMELINE_SLOTS)
        double_slots(timeline);
    timeline->slot_count = MAX(timeline->slot_count, (to_ns >> timeline->slot_shift) + 1);

    while (from_ns < to_ns) {
        uint64_t index = from_ns >> timeline->slot_shift;
        uint64_t length_ns = MIN(to_ns, (index + 1) << timeline->slot_shift) - from_ns;
        struct timeline_slot *slot = &timeline->slots[index];
        slot->depth_area_ns += length_ns * depth;
        slot->stall_ns += depth == 0 ? length_ns : 0;
        slot->depth_max = MAX(slot->depth_max, depth);
        from_ns += length_ns;
    }
}

static bool is_being_taken(const struct timeline *timeline, const struct row *backend)
{
    return backend->pid == timeline->taking.pid && timeline->taking.depth_count < CLOSE_UP_SPANS;
}

static void keep_close_up(struct timeline *timeline)
{
    if (timeline->taking.depth_count >= timeline->close_up.depth_count)
        timeline->close_up = timeline->taking;
}

/* A close-up starts at each power of two, so the last whole one is from the window's steady part.
 */
static void on_depth(void *context, struct row *backend, uint64_t from_ns, uint64_t to_ns,
                     uint32_t depth)
{
    struct timeline *timeline = context;
    struct close_up *taking = &timeline->taking;
    spread(timeline, from_ns, to_ns, depth);

    uint64_t seen = timeline->span_count++;
    if (seen == 0 || (seen >= CLOSE_UP_SPANS && powerof2(seen))) {
        keep_close_up(timeline);
        taking->pid = backend->pid;
        taking->depth_count = taking->stall_count = 0;
    }
    if (is_being_taken(timeline, backend)) {
        taking->concurrency_limit = backend->settings.effective_io_concurrency;
        taking->depths[taking->depth_count++] = (struct span){from_ns, to_ns, depth};
    }
}

static void on_stall(void *context, struct row *backend, const struct finished_stall *stall)
{
    struct timeline *timeline = context;
    struct close_up *taking = &timeline->taking;
    spread(timeline, stall->began_ns, stall->ended_ns, 0);

    /* A stall may be reported after the spans that it overlaps. */
    bool overlaps = taking->depth_count < CLOSE_UP_SPANS ||
                    stall->began_ns < taking->depths[CLOSE_UP_SPANS - 1].to_ns;
    if (backend->pid == taking->pid && overlaps && taking->stall_count < CLOSE_UP_SPANS)
        taking->stalls[taking->stall_count++] = (struct span){stall->began_ns, stall->ended_ns, 0};
}

/* SplitMix64. Keeping every nth read instead would draw patterns that are not there. */
static uint64_t draw_lot(uint64_t serial)
{
    uint64_t lot = serial * UINT64_C(0x9e3779b97f4a7c15);
    lot = (lot ^ lot >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    lot = (lot ^ lot >> 27) * UINT64_C(0x94d049bb133111eb);
    return lot ^ lot >> 31;
}

static void thin_positions(struct timeline *timeline)
{
    size_t kept = 0;
    timeline->largest_lot /= 2;
    for (size_t i = 0; i < timeline->position_count; i++) {
        if (timeline->positions[i].lot <= timeline->largest_lot)
            timeline->positions[kept++] = timeline->positions[i];
    }
    timeline->position_count = kept;
}

static void on_read(void *context, struct row *backend, const struct finished_read *read)
{
    struct timeline *timeline = context;
    uint64_t lot = draw_lot(++timeline->read_count);
    if (lot > timeline->largest_lot)
        return;
    timeline->positions[timeline->position_count++] = (struct position){
        .time_ns = read->submitted_ns,
        .block = read->offset / block_bytes_of(backend->server),
        .lot = lot,
        .relation = read->relation,
    };
    while (timeline->position_count == MAX_POSITIONS)
        thin_positions(timeline);
}

struct timeline *timeline_new(const char *name)
{
    struct timeline *timeline = xalloc(1, sizeof(*timeline));
    timeline->name = name;
    timeline->slot_shift = FIRST_SLOT_SHIFT;
    timeline->largest_lot = UINT64_MAX;
    timeline->listener = (struct model_listener){
        .depth_held = on_depth,
        .read_finished = on_read,
        .stall_finished = on_stall,
        .context = timeline,
    };
    return timeline;
}

void timeline_finish(struct timeline *timeline, const struct snapshot *snapshot)
{
    timeline->window_start_ns = snapshot->window.head.time_ns;
    keep_close_up(timeline);

    struct rows ranked = rank_rows(&snapshot->relations, compare_by_reads);
    timeline->relation_count = MIN(ranked.count, NAMED_RELATIONS);
    for (size_t i = 0; i < timeline->relation_count; i++) {
        char *label = row_label(ranked.items[i]);
        timeline->relations[i] = ranked.items[i]->relation;
        timeline->relation_labels[i] = inert_excerpt(label, RELATION_LABEL_BYTES);
        free(label);
    }
    free(ranked.items);
}

void timeline_free(struct timeline *timeline)
{
    if (!timeline)
        return;
    for (size_t i = 0; i < timeline->relation_count; i++)
        free(timeline->relation_labels[i]);
    free(timeline);
}
