#include "plot_data.h"
#include "fields.h"

#include <string.h>

#define FIRST_SLOT_SHIFT 10
#define RELATION_LABEL_BYTES 48

static void double_slots(struct plot_data *data)
{
    for (size_t i = 0; i < PLOT_SLOTS / 2; i++) {
        struct slot early = data->slots[2 * i];
        struct slot late = data->slots[2 * i + 1];
        data->slots[i] = (struct slot){
            .depth_area_ns = early.depth_area_ns + late.depth_area_ns,
            .stall_ns = early.stall_ns + late.stall_ns,
            .depth_max = MAX(early.depth_max, late.depth_max),
        };
    }
    memset(&data->slots[PLOT_SLOTS / 2], 0, sizeof(data->slots) / 2);
    data->slot_count = (data->slot_count + 1) / 2;
    data->slot_shift++;
}

/* Depth 0 stands for a stall. */
static void spread(struct plot_data *data, uint64_t from_ns, uint64_t to_ns, uint32_t depth)
{
    if (data->slot_count == 0)
        data->first_ns = from_ns;
    from_ns = excess(from_ns, data->first_ns);
    to_ns = MIN(excess(to_ns, data->first_ns), (uint64_t)INT64_MAX);
    while (to_ns >> data->slot_shift >= PLOT_SLOTS)
        double_slots(data);
    data->slot_count = MAX(data->slot_count, (to_ns >> data->slot_shift) + 1);

    while (from_ns < to_ns) {
        uint64_t index = from_ns >> data->slot_shift;
        uint64_t length_ns = MIN(to_ns, (index + 1) << data->slot_shift) - from_ns;
        struct slot *slot = &data->slots[index];
        slot->depth_area_ns += length_ns * depth;
        slot->stall_ns += depth == 0 ? length_ns : 0;
        slot->depth_max = MAX(slot->depth_max, depth);
        from_ns += length_ns;
    }
}

static bool is_being_taken(const struct plot_data *data, const struct row *backend)
{
    return backend->pid == data->taking.pid && data->taking.depth_count < CLOSE_UP_SPANS;
}

static void keep_close_up(struct plot_data *data)
{
    if (data->taking.depth_count >= data->close_up.depth_count)
        data->close_up = data->taking;
}

/* A close-up starts at each power of two, so the last whole one is from the window's steady part.
 */
static void on_depth(void *context, struct row *backend, uint64_t from_ns, uint64_t to_ns,
                     uint32_t depth)
{
    struct plot_data *data = context;
    struct close_up *taking = &data->taking;
    spread(data, from_ns, to_ns, depth);

    uint64_t seen = data->span_count++;
    if (seen == 0 || (seen >= CLOSE_UP_SPANS && powerof2(seen))) {
        keep_close_up(data);
        taking->pid = backend->pid;
        taking->depth_count = taking->stall_count = 0;
    }
    if (is_being_taken(data, backend)) {
        taking->concurrency_limit = backend->settings.effective_io_concurrency;
        taking->depths[taking->depth_count++] = (struct span){from_ns, to_ns, depth};
    }
}

static void on_stall(void *context, struct row *backend, const struct finished_stall *stall)
{
    struct plot_data *data = context;
    struct close_up *taking = &data->taking;
    spread(data, stall->began_ns, stall->ended_ns, 0);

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

static void thin_positions(struct plot_data *data)
{
    size_t kept = 0;
    data->largest_lot /= 2;
    for (size_t i = 0; i < data->position_count; i++) {
        if (data->positions[i].lot <= data->largest_lot)
            data->positions[kept++] = data->positions[i];
    }
    data->position_count = kept;
}

static void on_read(void *context, struct row *backend, const struct finished_read *read)
{
    struct plot_data *data = context;
    uint64_t lot = draw_lot(++data->read_count);
    if (lot > data->largest_lot)
        return;
    data->positions[data->position_count++] = (struct position){
        .time_ns = read->submitted_ns,
        .block = read->offset / block_bytes_of(backend->server),
        .lot = lot,
        .relation = read->relation,
    };
    while (data->position_count == MAX_POSITIONS)
        thin_positions(data);
}

struct plot_data *plot_data_new(const char *name)
{
    struct plot_data *data = xalloc(1, sizeof(*data));
    data->name = name;
    data->slot_shift = FIRST_SLOT_SHIFT;
    data->largest_lot = UINT64_MAX;
    data->listener = (struct model_listener){
        .depth_held = on_depth,
        .read_finished = on_read,
        .stall_finished = on_stall,
        .context = data,
    };
    return data;
}

void plot_data_finish(struct plot_data *data, const struct snapshot *snapshot)
{
    data->window_start_ns = snapshot->window.head.time_ns;
    keep_close_up(data);

    struct rows ranked = rank_rows(&snapshot->relations, compare_by_reads);
    data->relation_count = MIN(ranked.count, NAMED_RELATIONS);
    for (size_t i = 0; i < data->relation_count; i++) {
        char *label = row_label(ranked.items[i]);
        data->relations[i] = ranked.items[i]->relation;
        data->relation_labels[i] = inert_excerpt(label, RELATION_LABEL_BYTES);
        free(label);
    }
    free(ranked.items);
}

void plot_data_free(struct plot_data *data)
{
    if (!data)
        return;
    for (size_t i = 0; i < data->relation_count; i++)
        free(data->relation_labels[i]);
    free(data);
}
