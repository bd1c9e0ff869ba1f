/* Sorts reads and stalls into struct symptoms. Whether they add up to a fault is for findings. */
#include "state.h"

#define USUAL_BLOCK_BYTES 8192

/* A quarter of the default io_combine_limit. */
#define SMALL_READ_BLOCKS 4

/* Reads submitted together are seen to finish together, which alone can double latency. */
#define SLOWED_FACTOR 4

/* Long enough for a worker's share of busy time to mean something. */
#define WORKER_SPAN_NS (50 * NS_PER_MS)

#define COUNT(backend, read, statement_)                                                           \
    IN_TALLIES(                                                                                    \
        {                                                                                          \
            struct symptoms *symptoms = &tally->n.symptoms;                                        \
            statement_;                                                                            \
        },                                                                                         \
        &(backend)->entry, (read)->statement)

static struct worker_pool *pool_of(struct model *model, const struct backend *backend)
{
    return &model->pools[backend->sample.server % MAX_SERVERS];
}

static uint32_t workers_of(const struct backend *backend)
{
    const struct server_record *server = backend->entry.row.server;
    return server && server->settings.io_workers > 0 ? (uint32_t)server->settings.io_workers
                                                     : UINT32_MAX;
}

static void note_adjacency(struct backend *backend, struct read *read,
                           const struct read_record *record)
{
    struct backend_symptoms *state = &backend->symptoms;
    uint32_t blocks = read->symptoms.blocks;
    bool asynchronous = !(record->head.flags & READ_SYNCHRONOUS);
    /* A lone synchronous block is ReadBuffer's, which no setting would combine. */
    bool held_small = (int32_t)blocks == backend->sample.settings.io_combine_limit ||
                      (asynchronous && blocks == 1);
    read->symptoms.adjacent = record->offset == state->end_offset;
    if (read->symptoms.adjacent && blocks <= SMALL_READ_BLOCKS && held_small)
        COUNT(backend, read, symptoms->split_reads++);
    else if (record->offset + record->bytes == state->start_offset && asynchronous)
        COUNT(backend, read, symptoms->reversed_reads++);
    state->start_offset = record->offset;
    state->end_offset = record->offset + record->bytes;
}

/* With fadvise, a stream announces one read for each that it makes; after a drain, all but one. */
static bool is_in_advised_stream(const struct read *read)
{
    return read->announced || read->symptoms.advice_before > 1;
}

static void use_advice(struct backend_symptoms *state, const struct read *read)
{
    if (read->announced)
        state->announced_reads = excess(state->announced_reads + state->advice_in_a_row, 1);
    else if (state->advice_in_a_row)
        state->announced_reads = state->advice_in_a_row;
    state->advice_in_a_row = 0;
}

static void enter_service(struct backend *backend, struct read *read)
{
    read->symptoms.in_service = true;
    read->symptoms.shallow = backend->symptoms.reads_in_service++ <= 1;
}

void symptoms_submit(struct model *model, struct backend *backend, struct read *read,
                     const struct read_record *record)
{
    const struct server_record *server = backend->entry.row.server;
    int32_t block_bytes = server ? server->settings.block_bytes : 0;
    uint32_t blocks = record->bytes / (block_bytes > 0 ? (uint32_t)block_bytes : USUAL_BLOCK_BYTES);
    read->symptoms = (struct read_symptoms){.blocks = MAX(blocks, 1),
                                            .advice_before = backend->symptoms.advice_in_a_row};
    use_advice(&backend->symptoms, read);
    note_adjacency(backend, read, record);
    if (record->head.flags & READ_SYNCHRONOUS) {
        if (is_in_advised_stream(read))
            stream_read_announced(backend, read);
        return;
    }

    stream_submit(backend, read);
    if (record->head.flags & READ_QUEUED) {
        read->symptoms.in_pool = true;
        read->symptoms.behind_others = pool_of(model, backend)->reads++ >= workers_of(backend);
    } else {
        enter_service(backend, read);
    }
}

void symptoms_start(struct model *model, struct backend *backend, struct read *read)
{
    if (!read->symptoms.in_pool || read->facts.flags & READ_SYNCHRONOUS)
        return;
    enter_service(backend, read);

    /* A worker or two are always between reads. Idle ones mean that the wait was for a CPU. */
    struct worker_pool *pool = pool_of(model, backend);
    uint32_t workers = workers_of(backend);
    bool all_reading = ++pool->reads_in_service >= workers - (workers + 1) / 4;
    bool others_fill_it = !read->symptoms.behind_others && pool->busy_workers >= workers &&
                          pool->reads_in_service < workers;
    if ((read->symptoms.behind_others && all_reading) || others_fill_it)
        COUNT(backend, read,
              symptoms->full_pool_ns += read->facts.started_ns - read->facts.submitted_ns);
}

void symptoms_leave_flight(struct model *model, struct backend *backend, struct read *read)
{
    backend->symptoms.reads_in_service -= read->symptoms.in_service;
    if (read->symptoms.in_pool) {
        struct worker_pool *pool = pool_of(model, backend);
        pool->reads--;
        pool->reads_in_service -= read->symptoms.in_service;
    }
}

/* Falls fast and rises slowly: it settles among the quicker reads and forgets a slow first one. */
static void gauge_low_depth(uint64_t *low_depth_ns, uint64_t service_ns)
{
    if (*low_depth_ns == 0)
        *low_depth_ns = service_ns;
    else if (service_ns < *low_depth_ns)
        *low_depth_ns = service_ns + (*low_depth_ns - service_ns) / 4;
    else
        *low_depth_ns += MIN(service_ns - *low_depth_ns, *low_depth_ns / 16);
}

void symptoms_finish(struct backend *backend, const struct read *read)
{
    if (!read->symptoms.in_service)
        return;
    uint64_t service_ns = read->facts.done_ns - read->facts.started_ns;
    uint64_t low_depth_ns = 0;
    if ((read->facts.flags & (READ_DIRECT | READ_FROM_OS_CACHE)) != READ_FROM_OS_CACHE) {
        uint32_t size_class = MIN(31 - __builtin_clz(read->symptoms.blocks), SIZE_CLASSES - 1);
        if (read->symptoms.shallow)
            gauge_low_depth(&backend->symptoms.low_depth_ns[size_class], service_ns);
        low_depth_ns = backend->symptoms.low_depth_ns[size_class];
    }
    bool slowed = low_depth_ns && service_ns > low_depth_ns * SLOWED_FACTOR;
    COUNT(backend, read, {
        symptoms->service_ns += service_ns;
        symptoms->gauged_reads += low_depth_ns > 0;
        symptoms->low_depth_ns += low_depth_ns;
        symptoms->slowed_reads += slowed;
    });
}

static struct stall_shape shape_of_read_call(const struct backend *backend, const struct read *read)
{
    uint32_t advice = read->symptoms.advice_before;
    if (!is_in_advised_stream(read))
        return (struct stall_shape){1, STALL_UNASKED, CEILINGS};
    return (struct stall_shape){backend->symptoms.announced_reads + 1,
                                read->announced && advice ? STALL_AT_CEILING : STALL_AFTER_DRAIN,
                                CEILING_CONCURRENCY};
}

/*
 * PostgreSQL times its read calls, its submissions and its wait to use a read. That leaves out
 * fadvise, the wait for a free handle, and the wait for a block that is already being read, which
 * version 19 turns into a wait to use that read.
 */
static bool is_untimed(const struct backend *backend, const struct read *read,
                       const struct wake_record *record)
{
    const struct server_record *server = backend->entry.row.server;
    if (!server)
        return false;
    if (record->head.flags & WAKE_STARTING_READ)
        return true;
    if (backend->sleep.began_ns && backend->sleep.place == SLEEP_IN_SUBMISSION)
        return server->settings.io_method != IO_METHOD_IO_URING;
    if (record->owner_pid && record->owner_pid != backend->entry.row.pid)
        return server->major_version <= 18;
    return read && read->symptoms.stall.ceiling == CEILING_HANDLES;
}

void symptoms_wake(struct backend *backend, struct read *read, const struct wake_record *record)
{
    if (read && !read->facts.stalled) {
        bool in_stream = read->symptoms.in_service || read->symptoms.in_pool;
        read->symptoms.stall = in_stream ? stream_stall(backend, read, record->head.flags)
                                         : shape_of_read_call(backend, read);
    }
    backend->symptoms.stream.woke_ns = record->head.time_ns;

    bool foreign = record->owner_pid && record->owner_pid != backend->entry.row.pid;
    uint64_t untimed_ns = is_untimed(backend, read, record) ? record->asleep_ns : 0;
    if (foreign || untimed_ns)
        IN_TALLIES(
            {
                tally->n.symptoms.foreign_stalls += foreign;
                tally->n.symptoms.untimed_stall_ns += untimed_ns;
            },
            BACKEND_ROWS(backend));
}

static enum stall_kind kind_of_stall(const struct read *read)
{
    uint8_t flags = read->facts.flags;
    if ((flags & (READ_DIRECT | READ_FROM_OS_CACHE)) == READ_FROM_OS_CACHE)
        return STALL_CACHED;
    if (read->direction == DIRECTION_BACKWARD)
        return STALL_BACKWARD;
    if (flags & READ_QUEUED && flags & READ_SYNCHRONOUS)
        return STALL_OVERFLOW;
    return read->symptoms.stall.kind;
}

void symptoms_close_stall(struct backend *backend, const struct read *read)
{
    const struct stall_shape *shape = &read->symptoms.stall;
    enum stall_kind kind = kind_of_stall(read);
    COUNT(backend, read, {
        symptoms->by_kind[kind].stalls++;
        symptoms->by_kind[kind].asleep_ns += read->stall.asleep_ns;
        symptoms->by_kind[kind].reads_ahead += shape->reads_ahead;
        if (kind == STALL_AT_CEILING)
            symptoms->stalls_at[shape->ceiling]++;
    });
}

static void set_busy(struct model *model, struct backend *worker, bool is_busy)
{
    pool_of(model, worker)->busy_workers += (uint32_t)is_busy - worker->symptoms.is_busy;
    worker->symptoms.is_busy = is_busy;
}

void symptoms_sample_worker(struct model *model, struct backend *worker,
                            const struct sample_record *sample)
{
    struct backend_symptoms *state = &worker->symptoms;
    uint64_t span_ns = excess(sample->head.time_ns, state->sampled_ns);
    if (span_ns < WORKER_SPAN_NS)
        return;
    uint64_t busy_ns = excess(sample->totals.active_ns, state->sampled_busy_ns);
    set_busy(model, worker, busy_ns > span_ns - span_ns / 10);
    state->sampled_ns = sample->head.time_ns;
    state->sampled_busy_ns = sample->totals.active_ns;
}

void symptoms_forget(struct model *model, struct backend *backend)
{
    set_busy(model, backend, false);
    backend->symptoms.stream = (struct stream){0};
}
