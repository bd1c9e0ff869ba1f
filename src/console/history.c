#include "history.h"

#include "metrics.h"

#include <math.h>

/* A row keeps its timeline for at least this long after its last read. */
#define TIMELINE_TENURE_NS (10 * NS_PER_SECOND)
#define CLAIM_RETRY_NS NS_PER_SECOND

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

uint64_t row_key(const struct row *row)
{
    const struct row_history *past = row->attachment;
    if (past)
        return past->key;

    uint64_t key = mix(mix(1, row->kind), row->is_other);
    switch (row->kind) {
    case ROW_BACKEND:
        return mix(key, row->pid);
    case ROW_STATEMENT:
        for (const char *at = row->query; at && *at; at++)
            key = mix(key, (unsigned char)*at);
        return key;
    case ROW_RELATION:
        key = mix(key, row->server ? row->server->server : NO_SERVER);
        return mix(mix(key, row->relation.database_oid), row->relation.relfilenode);
    default:
        return mix(mix(key, row->device_major), row->device_minor);
    }
}

static struct row_history *history_of(struct row *row)
{
    if (!row->attachment) {
        struct row_history *past = xalloc(1, sizeof(*past));
        past->key = row_key(row);
        for (size_t i = 0; i < SPARKLINE_INTERVALS; i++)
            past->depths[i] = NAN;
        row->attachment = past;
    }
    return row->attachment;
}

const struct timeline *row_timeline(const struct row *row)
{
    const struct row_history *past = row->attachment;
    return past ? past->timeline : NULL;
}

bool row_missed_events(const struct row *row)
{
    const struct row_history *past = row->attachment;
    return past && past->has_missed_events;
}

/* A free place among the owners, or else that of the one that has been idle the longest. */
static struct row **stalest_owner(struct history *history)
{
    struct row **stalest = NULL;
    for (size_t i = 0; i < MAX_TIMELINES; i++) {
        struct row **owner = &history->timeline_owners[i];
        if (!*owner)
            return owner;
        if (row_key(*owner) != history->favoured_key &&
            (!stalest || row_timeline(*owner)->latest_ns < row_timeline(*stalest)->latest_ns))
            stalest = owner;
    }
    return stalest;
}

static void claim_timeline(struct history *history, struct row *row, uint64_t now_ns)
{
    struct row_history *past = row->attachment;
    bool favoured = past->key == history->favoured_key;
    if (!favoured && now_ns < past->next_claim_ns)
        return;

    struct row **owner = stalest_owner(history);
    struct row_history *loser = owner && *owner ? (*owner)->attachment : NULL;
    if (!owner ||
        (loser && !favoured && now_ns < loser->timeline->latest_ns + TIMELINE_TENURE_NS)) {
        past->next_claim_ns = now_ns + CLAIM_RETRY_NS;
        past->has_missed_events = true;
        return;
    }
    past->timeline = loser ? loser->timeline : xalloc(1, sizeof(*past->timeline));
    if (loser) {
        loser->timeline = NULL;
        loser->has_missed_events = true;
    }
    *owner = row;
    timeline_reset(past->timeline, past->has_missed_events ? now_ns : 0);
}

static void note_span(struct history *history, struct row *backend, uint64_t from_ns,
                      uint64_t to_ns, uint32_t depth, bool stalled)
{
    struct row *rows[] = {backend, backend->statement};
    for (size_t i = 0; i < LENGTH_OF(rows) && rows[i]; i++) {
        struct row_history *past = history_of(rows[i]);
        if (!past->timeline)
            claim_timeline(history, rows[i], from_ns);
        if (past->timeline)
            timeline_add(past->timeline, from_ns, to_ns, depth, stalled);
    }
}

static void note_depth(void *context, struct row *backend, uint64_t from_ns, uint64_t to_ns,
                       uint32_t depth)
{
    note_span(context, backend, from_ns, to_ns, depth, false);
}

static void note_stall(void *context, struct row *backend, const struct finished_stall *stall)
{
    note_span(context, backend, stall->began_ns, stall->ended_ns, 0, true);
}

static void forget_row(void *context, struct row *row)
{
    struct history *history = context;
    struct row_history *past = row->attachment;
    if (!past)
        return;
    for (size_t i = 0; past->timeline && i < MAX_TIMELINES; i++) {
        if (history->timeline_owners[i] == row)
            history->timeline_owners[i] = NULL;
    }
    free(past->timeline);
    free(past);
    row->attachment = NULL;
}

struct model_listener history_listener(struct history *history)
{
    return (struct model_listener){.depth_held = note_depth,
                                   .stall_finished = note_stall,
                                   .row_retired = forget_row,
                                   .context = history};
}

static double summed_duration_ns(const struct histogram *durations)
{
    double sum_ns = 0;
    for (uint32_t i = 0; i < durations->bin_count; i++) {
        uint32_t bin = durations->first_bin + i;
        if (durations->weights[i] > 0)
            sum_ns += (double)durations->weights[i] *
                      (duration_bin_low_ns(bin) + duration_bin_low_ns(bin + 1)) / 2;
    }
    return sum_ns;
}

double row_depth(const struct row *row, const struct tally *tally, uint64_t span_ns)
{
    if (span_ns == 0)
        return NAN;
    if (row->kind == ROW_DEVICE)
        return (double)tally->n.device_area_ns / (double)span_ns;
    if (row->is_io_worker)
        return (double)tally->n.serving_ns / (double)span_ns;
    if (row->kind != ROW_RELATION)
        return metric_of(METRIC_DEPTH_AVG, tally);

    /* A relation has no active time, but by Little's law its latencies give its depth. */
    bool untimed = tally->latencies.bin_count == 0 && tally->n.reads > 0;
    return untimed ? NAN : summed_duration_ns(&tally->latencies) / (double)span_ns;
}

static void note_interval(void *context, struct row *row)
{
    const struct scene *scene = context;
    if (!tally_is_active(&row->interval))
        return;

    struct row_history *past = history_of(row);
    uint64_t now = scene->interval_count;
    for (uint64_t ago = 1; ago < MIN(now - past->newest_interval, SPARKLINE_INTERVALS); ago++)
        past->depths[(now - ago) % SPARKLINE_INTERVALS] = NAN;
    past->depths[now % SPARKLINE_INTERVALS] =
        (float)row_depth(row, &row->interval, scene->snapshot->interval_ns);
    past->newest_interval = now;
}

void history_note_interval(struct history *history)
{
    history->scene.interval_count++;
    snapshot_visit_rows(history->scene.snapshot, note_interval, &history->scene);
}

double row_past_depth(const struct scene *scene, const struct row *row, uint64_t intervals_ago)
{
    const struct row_history *past = row->attachment;
    uint64_t interval = excess(scene->interval_count, intervals_ago);
    if (!past || interval == 0 || past->newest_interval - interval >= SPARKLINE_INTERVALS)
        return NAN;
    return past->depths[interval % SPARKLINE_INTERVALS];
}

static void visit_each(const struct rows *rows, bool with_io_workers,
                       void (*visit)(void *context, struct row *row), void *context)
{
    for (size_t i = 0; i < rows->count; i++) {
        if (with_io_workers || !rows->items[i]->is_io_worker)
            visit(context, rows->items[i]);
    }
}

void snapshot_visit_rows(const struct snapshot *snapshot,
                         void (*visit)(void *context, struct row *row), void *context)
{
    visit_each(&snapshot->statements, false, visit, context);
    visit_each(&snapshot->backends, false, visit, context);
    visit_each(&snapshot->workers, true, visit, context);
    visit_each(&snapshot->relations, false, visit, context);
    visit_each(&snapshot->devices, false, visit, context);
}
