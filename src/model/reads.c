#include "state.h"

/* Twice the largest io_uring. It bounds the memory that a forged capture can take. */
#define MAX_DEPTH 65536
#define DONE_READS_KEPT 256

void reads_advance_depth(struct model *model, struct backend *backend, uint64_t now_ns)
{
    /* Records from two CPUs can arrive a little out of order. */
    uint64_t since_ns = backend->depth_since_ns;
    if (now_ns <= since_ns)
        return;
    backend->depth_since_ns = now_ns;
    uint32_t depth = backend->depth;
    if (depth == 0)
        return;

    uint64_t held_ns = now_ns - since_ns;
    backend->busy_since_sample_ns += held_ns;
    IN_TALLIES(
        {
            histogram_add(&tally->depth_ns, depth, held_ns);
            tally->n.depth_area_ns += depth * held_ns;
            tally->depth_max = MAX(tally->depth_max, depth);
        },
        BACKEND_ROWS(backend));
    if (model->listener.depth_held)
        model->listener.depth_held(model->listener.context, &backend->entry.row, since_ns, now_ns,
                                   depth);
}

struct read *reads_find(struct backend *backend, uint64_t read_id)
{
    struct read *read;
    TABLE_FIND(backend->reads, read_id, read);
    return read;
}

/* A queued read is counted only here, once it is known who performs it. */
static void count_as_running(struct backend *backend, struct read *read, uint64_t now_ns)
{
    read->state = READ_IS_RUNNING;
    read->facts.started_ns = MAX(now_ns, read->facts.submitted_ns);

    bool synchronous = read->facts.flags & READ_SYNCHRONOUS;
    IN_TALLIES(
        {
            tally->n.reads++;
            tally->n.read_bytes += read->facts.bytes;
            tally->n.sync_reads += synchronous;
            tally->n.async_reads += !synchronous;
            tally->n.ahead_reads += !synchronous || read->announced;
            tally->n.forward_reads += read->direction == DIRECTION_FORWARD;
            tally->n.backward_reads += read->direction == DIRECTION_BACKWARD;
            tally->settings = backend->sample.settings;
            tally->server = backend->sample.server;
        },
        READ_ROWS(backend, read));

    const struct server_record *server = read->relation->row.server;
    if (server && server->settings.block_bytes > 0 && !(read->facts.flags & READ_TEMPORARY))
        read->relation->open.n.blocks_read +=
            read->facts.bytes / (uint32_t)server->settings.block_bytes;
}

static void leave_flight(struct model *model, struct backend *backend, struct read *read)
{
    if (read->state == READ_IS_QUEUED)
        count_as_running(backend, read, 0);
    read->state = READ_IS_DONE;
    DL_DELETE(backend->in_flight, read);
    backend->depth--;
    symptoms_leave_flight(model, backend, read);
    stalls_close_for_read(model, backend, read);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it cannot follow uthash's deletion of the head */
static void free_done_reads(struct backend *backend)
{
    struct read *read, *next;
    HASH_ITER (hh, backend->reads, read, next) {
        if (read->state == READ_IS_DONE) {
            HASH_DEL(backend->reads, read);
            free(read);
        }
    }
}

static struct read *claim_id(struct model *model, struct backend *backend, uint64_t read_id)
{
    struct read *read = reads_find(backend, read_id);
    if (read) {
        /* An id that comes back while in flight had a completion that was never reported. */
        if (read->state != READ_IS_DONE)
            leave_flight(model, backend, read);
        return read;
    }

    if (backend->depth == MAX_DEPTH)
        leave_flight(model, backend, backend->in_flight);
    if (HASH_COUNT(backend->reads) > 2 * backend->depth + DONE_READS_KEPT)
        free_done_reads(backend);
    read = xalloc(1, sizeof(*read));
    read->id = read_id;
    TABLE_ADD(backend->reads, id, read);
    return read;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

void reads_submit(struct model *model, struct backend *backend, const struct read_record *record)
{
    uint64_t now_ns = record->head.time_ns;
    reads_advance_depth(model, backend, now_ns);

    struct read *read = claim_id(model, backend, record->read_id);
    read->facts = (struct finished_read){.submitted_ns = now_ns,
                                         .offset = record->offset,
                                         .bytes = record->bytes,
                                         .relation = record->relation,
                                         .flags = record->head.flags};
    read->statement = backend->statement;
    files_place_read(model, backend, record, read);
    if (!(record->head.flags & READ_SYNCHRONOUS))
        backend->async_relation = read->relation;

    symptoms_submit(model, backend, read, record);
    DL_APPEND(backend->in_flight, read);
    backend->depth++;
    backend->sample.totals.reads++;
    backend->sample.totals.read_bytes += record->bytes;
    if (record->head.flags & READ_QUEUED)
        read->state = READ_IS_QUEUED;
    else
        count_as_running(backend, read, now_ns);
}

void reads_start(struct model *model, struct backend *backend, const struct progress_record *record)
{
    struct read *read = reads_find(backend, record->read_id);
    if (!read || read->state != READ_IS_QUEUED)
        return;

    read->facts.flags |= record->head.flags & READ_SYNCHRONOUS;
    count_as_running(backend, read, record->head.time_ns);
    symptoms_start(model, backend, read);
    if (!(read->facts.flags & READ_SYNCHRONOUS))
        IN_TALLIES(tally->n.worker_queue_ns += read->facts.started_ns - read->facts.submitted_ns,
                   READ_ROWS(backend, read));
}

/*
 * A completion with no submission was in flight since before the attach, so every moment so far
 * was one deeper. PostgreSQL's statements share their tallies, so its few go uncorrected.
 */
static void deepen_since_attach(struct model *model, struct backend *backend, uint64_t now_ns)
{
    struct tally *tally = open_tally(&backend->entry);
    bool lossless = model->snapshot.total_cost.lost_events + model->open_cost.lost_events == 0;
    if (backend->entry.row.server || !lossless || tally->depth_max >= MAX_DEPTH)
        return;

    uint64_t elapsed_ns = excess(now_ns, MAX(backend->first_seen_ns, model->snapshot.now_ns));
    uint64_t empty_ns = excess(elapsed_ns, histogram_sum(&tally->depth_ns));
    tally->depth_ns.first_bin++;
    histogram_add(&tally->depth_ns, 1, empty_ns);
    tally->depth_max++;
    tally->n.depth_area_ns += histogram_sum(&tally->depth_ns);
    tally->n.stall_depth_sum += tally->n.stalls;
}

void reads_finish(struct model *model, struct backend *backend,
                  const struct progress_record *record)
{
    uint64_t now_ns = record->head.time_ns;
    reads_advance_depth(model, backend, now_ns);

    struct read *read = reads_find(backend, record->read_id);
    if (!read)
        deepen_since_attach(model, backend, now_ns);
    if (!read || read->state == READ_IS_DONE)
        return;

    read->facts.flags |= record->head.flags & (READ_DIRECT | READ_FROM_OS_CACHE);
    leave_flight(model, backend, read);
    read->facts.done_ns = MAX(now_ns, read->facts.started_ns);
    symptoms_finish(backend, read);
    bool buffered = !(read->facts.flags & READ_DIRECT);
    bool cached = buffered && read->facts.flags & READ_FROM_OS_CACHE;
    uint32_t latency_bin = duration_bin(read->facts.done_ns - read->facts.submitted_ns);
    IN_TALLIES(
        {
            histogram_add(&tally->latencies, latency_bin, 1);
            tally->n.buffered_reads += buffered;
            tally->n.os_cache_hits += cached;
        },
        READ_ROWS(backend, read));

    if (model->listener.read_finished) {
        /* A worker's read ends before its owner wakes. */
        struct finished_read facts = read->facts;
        facts.stalled |= backend->sleep.began_ns && backend->sleep.read_id == read->id;
        model->listener.read_finished(model->listener.context, &backend->entry.row, &facts);
    }
}

void reads_submit_and_finish(struct model *model, struct backend *backend,
                             const struct read_record *record)
{
    const uint64_t own_id = UINT64_MAX; /* which no other read has */
    struct read_record submitted = *record;
    submitted.read_id = own_id;
    submitted.head.flags &= ~(READ_FROM_OS_CACHE | READ_QUEUED);
    reads_submit(model, backend, &submitted);

    struct progress_record done = {record->head, own_id};
    done.head.time_ns += MIN(record->latency_ns, UINT32_MAX);
    reads_finish(model, backend, &done);
}

void reads_forget(struct model *model, struct backend *backend)
{
    while (backend->in_flight)
        leave_flight(model, backend, backend->in_flight);
    TABLE_RELEASE(backend->reads, free);
    files_forget(backend);
    symptoms_forget(model, backend);
}
