/* state.h has a map of the model's files. */
#include "state.h"

struct model *model_new(const struct model_filter *filter, const struct model_listener *listener)
{
    struct model *model = xalloc(1, sizeof(*model));
    if (filter)
        model->filter = *filter;
    if (listener)
        model->listener = *listener;
    rows_init(model);
    return model;
}

void model_free(struct model *model)
{
    if (!model)
        return;
    rows_free(model);
    for (size_t i = 0; i < MAX_SERVERS; i++)
        free(model->servers[i]);
    free(model);
}

const struct snapshot *model_snapshot(const struct model *model)
{
    return &model->snapshot;
}

static struct backend *backend_at(const struct model *model, size_t index)
{
    return (struct backend *)model->processes.items[index];
}

static void apply_server(struct model *model, const struct server_record *record)
{
    const char *wanted_directory = model->filter.data_directory;
    if (record->server >= MAX_SERVERS ||
        (wanted_directory && strcmp(record->data_directory, wanted_directory) != 0))
        return;
    struct server_record **server = &model->servers[record->server];
    if (!*server) {
        *server = xalloc(1, sizeof(**server));
        model->snapshot.servers[model->snapshot.server_count++] = *server;
    }
    **server = *record;
}

static void apply_name(struct model *model, const struct relation_name_record *record)
{
    struct entry *entry = rows_relation(model, record->server, record->relation);
    if (entry == &model->nowhere || entry->row.name)
        return;
    entry->row.database = xstrdup(record->database);
    entry->row.name = xstrdup(record->name);
}

/* Any completion may have been among the lost records, so depth starts again from nothing. */
static void apply_loss(struct model *model, const struct loss_record *record)
{
    model->open_cost.lost_events += record->events;
    for (size_t i = 0; i < model->processes.count; i++) {
        struct backend *backend = backend_at(model, i);
        if (backend->entry.row.exited)
            continue;
        backend->sleep = (struct sleep){0};
        reads_forget(model, backend);
        backend->entry.touched = true;
    }
}

static void apply_device_read(struct model *model, struct backend *backend,
                              const struct device_record *record)
{
    /* The kernel's own threads, which read for a ring, cannot tell the relation. */
    struct entry *relation = record->relation.relfilenode
                                 ? rows_relation(model, backend->sample.server, record->relation)
                                 : backend->async_relation;
    if (record->head.flags & DEVICE_OWNER_LOST) {
        IN_TALLIES(tally->gaps |= GAP_DEVICE_OWNER, BACKEND_ROWS(backend), relation);
        return;
    }

    bool merged = record->head.flags & DEVICE_MERGED;
    IN_TALLIES(
        {
            tally->n.device_bytes += record->bytes;
            tally->n.device_merges += merged;
            tally->n.device_reads += !merged;
            tally->n.device_area_ns += merged ? 0 : record->service_ns;
        },
        BACKEND_ROWS(backend), relation, rows_device(model, record->device));
}

static void apply_to_backend(struct model *model, const struct record *record)
{
    struct backend *backend = rows_find_backend(model, record->pid);
    const void *whole = record;
    if (!backend)
        return;
    /* Readahead can outlive the process that caused it. */
    if (record->type == RECORD_DEVICE_READ)
        apply_device_read(model, backend, whole);
    if (backend->entry.row.exited)
        return;

    switch (record->type) {
    case RECORD_READ_ADVISED:
        files_announce(backend, whole);
        backend->symptoms.advice_in_a_row++;
        break;
    case RECORD_READ_SUBMITTED:
        reads_submit(model, backend, whole);
        break;
    case RECORD_READ_STARTED:
        reads_start(model, backend, whole);
        break;
    case RECORD_READ_DONE:
        reads_finish(model, backend, whole);
        break;
    case RECORD_QUICK_READ:
        reads_submit_and_finish(model, backend, whole);
        break;
    case RECORD_SLEEP:
        stalls_sleep(backend, record);
        break;
    case RECORD_WAKE:
        stalls_wake(model, backend, whole);
        break;
    case RECORD_BUFFER_HIT: {
        const struct buffer_hit_record *hit = whole;
        open_tally(rows_relation(model, backend->sample.server, hit->relation))->n.blocks_hit++;
        break;
    }
    default:
        break;
    }
}

void model_apply(struct model *model, const struct record *record)
{
    const void *whole = record;
    switch (record->type) {
    case RECORD_WINDOW:
        model->snapshot.window = *(const struct window_record *)whole;
        model->snapshot.now_ns = model->tick_ns = record->time_ns;
        break;
    case RECORD_SERVER:
        apply_server(model, whole);
        break;
    case RECORD_TICK: {
        const struct tick_record *tick = whole;
        model->tick_ns = MAX(model->tick_ns, record->time_ns);
        model->open_cost.own_cpu_ns += tick->own_cpu_ns;
        model->open_cost.probe_cost_ns += tick->probe_cost_ns;
        break;
    }
    case RECORD_LOSS:
        apply_loss(model, whole);
        break;
    case RECORD_SAMPLE:
        samples_apply(model, whole);
        break;
    case RECORD_STATEMENT_TEXT: {
        const struct statement_text_record *text = whole;
        rows_add_statement(model, text->statement_id, text->text);
        break;
    }
    case RECORD_RELATION_NAME:
        apply_name(model, whole);
        break;
    default:
        apply_to_backend(model, record);
    }
}

/* Returns whether the closed interval differs from an empty one. */
static bool close_entry(struct model *model, struct entry *entry)
{
    bool touched = entry->touched;
    if (!touched && !entry->touched_before)
        return false;

    struct row *row = &entry->row;
    struct tally closed = entry->open;
    entry->open = row->interval;
    row->interval = closed;
    if (touched)
        tally_clear(&entry->open);
    else
        tally_free(&entry->open); /* a row at rest holds no memory for intervals */

    row->interval.gaps |= entry->standing_gaps;
    if (row->kind == ROW_RELATION)
        row->interval.gaps |= row->server->gaps & ~(uint32_t)GAP_PARALLEL_PROBES;
    if (touched && model->open_cost.lost_events > 0)
        row->interval.gaps |= GAP_LOST_EVENTS;
    tally_add(&row->total, &row->interval);
    if (tally_is_active(&row->interval))
        row->last_active_ns = model->tick_ns;
    entry->touched_before = touched;
    entry->touched = false;
    return touched;
}

static void close_backends(struct model *model, bool last)
{
    struct tally *sum = open_tally(&model->all);
    for (size_t i = 0; i < model->processes.count; i++) {
        struct backend *backend = backend_at(model, i);
        if (last)
            stalls_cut_short(model, backend, model->tick_ns);
        if (close_entry(model, &backend->entry))
            tally_add(sum, &backend->entry.row.interval);
        else if (!backend->entry.row.exited)
            sum->gaps |= backend->entry.standing_gaps;
    }
    close_entry(model, &model->all);
}

void model_close_interval(struct model *model, bool last)
{
    struct snapshot *snapshot = &model->snapshot;
    close_backends(model, last);
    const struct rows *others[] = {&snapshot->statements, &snapshot->relations, &snapshot->devices};
    for (size_t r = 0; r < LENGTH_OF(others); r++) {
        for (size_t i = 0; i < others[r]->count; i++)
            close_entry(model, (struct entry *)others[r]->items[i]);
    }
    rows_fold_exited_backends(model);

    snapshot->interval_ns = model->tick_ns - snapshot->now_ns;
    snapshot->now_ns = model->tick_ns;
    snapshot->interval_cost = model->open_cost;
    snapshot->total_cost.lost_events += model->open_cost.lost_events;
    snapshot->total_cost.own_cpu_ns += model->open_cost.own_cpu_ns;
    snapshot->total_cost.probe_cost_ns += model->open_cost.probe_cost_ns;
    model->open_cost = (struct observer_cost){0};
}
