#include "state.h"

static bool is_listed_pid(const struct model_filter *filter, uint32_t pid)
{
    for (size_t i = 0; i < filter->pid_count; i++) {
        if ((uint32_t)filter->pids[i] == pid)
            return true;
    }
    return false;
}

static bool is_whole_server_wanted(const struct model_filter *filter,
                                   const struct server_record *server)
{
    return server && (filter->pid_count == 0 || is_listed_pid(filter, server->head.pid));
}

static bool passes_filter(const struct model_filter *filter, const struct server_record *server,
                          const struct sample_record *sample)
{
    if (filter->data_directory &&
        (!server || strcmp(server->data_directory, filter->data_directory) != 0))
        return false;
    return filter->pid_count == 0 || is_whole_server_wanted(filter, server) ||
           is_listed_pid(filter, sample->head.pid) || is_listed_pid(filter, sample->leader_pid) ||
           sample->head.flags & SAMPLE_IO_WORKER;
}

static const char *backend_type_of(const struct server_record *server,
                                   const struct sample_record *sample)
{
    if (!server)
        return "process";
    if (sample->leader_pid)
        return "parallel worker";
    if (sample->head.flags & SAMPLE_IO_WORKER)
        return "io worker";
    const char *name = server->backend_types[MIN(sample->backend_type, MAX_BACKEND_TYPES - 1)];
    return *name ? name : "unknown";
}

static void retire(struct model *model, struct backend *backend, uint64_t now_ns)
{
    stalls_cut_short(model, backend, now_ns);
    reads_forget(model, backend);
    backend->entry.row.exited = true;
    backend->entry.row.running = false;
}

/* Finds the sample's process, or makes its row. NULL if it is not wanted. */
static struct backend *backend_of(struct model *model, const struct sample_record *sample)
{
    struct backend *backend = rows_find_backend(model, sample->head.pid);
    if (backend && backend->sample.born_ns == sample->born_ns)
        return backend;
    if (backend)
        retire(model, backend, sample->head.time_ns);

    const struct server_record *server =
        sample->server < MAX_SERVERS ? model->servers[sample->server] : NULL;
    if (sample->head.pid == 0 || !passes_filter(&model->filter, server, sample))
        return NULL;

    bool io_worker = sample->head.flags & SAMPLE_IO_WORKER;
    bool listed = !io_worker || (is_whole_server_wanted(&model->filter, server) &&
                                 server->head.flags & SERVER_WHOLE);
    backend = rows_add_backend(model, sample->head.pid, listed, io_worker);
    if (!backend)
        return NULL;

    backend->first_seen_ns = sample->head.time_ns;
    backend->sample = *sample;
    if (!(sample->head.flags & SAMPLE_BASELINE))
        backend->sample.totals = (struct totals){0};
    backend->entry.row.server = server;
    backend->entry.row.leader_pid = sample->leader_pid;
    backend->entry.row.backend_type = backend_type_of(server, sample);
    return backend;
}

/* What a running total has gained. A sample that is stale gains nothing. */
static uint64_t gain(__u64 *charged, uint64_t total)
{
    uint64_t gained = excess(total, *charged);
    *charged += gained;
    return gained;
}

#define CHARGE_AS(total_name, counter_name)                                                        \
    do {                                                                                           \
        uint64_t gained = gain(&backend->sample.totals.total_name, totals->total_name);            \
        if (gained)                                                                                \
            IN_TALLIES(tally->n.counter_name += gained, BACKEND_ROWS(backend));                    \
    } while (0)
#define CHARGE(name) CHARGE_AS(name, name)

static void charge_totals(struct backend *backend, struct totals *totals)
{
    /* Time with a read in flight is active time, even if the kernel has not counted it yet. */
    totals->active_ns =
        MAX(totals->active_ns, backend->sample.totals.active_ns + backend->busy_since_sample_ns);
    backend->busy_since_sample_ns = 0;

    stalls_charge_total(backend, totals->stall_ns);
    CHARGE(reads); /* these two gain only what lost records left out */
    CHARGE(read_bytes);
    CHARGE(active_ns);
    CHARGE(submit_ns);
    CHARGE(runqueue_ns);
    CHARGE(write_wait_ns);
    CHARGE(vacuum_delay_ns);
    CHARGE(other_wait_ns);
    CHARGE(blocks_hit);
    CHARGE(blocks_read);
    CHARGE(blocks_written);
    CHARGE(calls);
    CHARGE(lookahead_sum);
    CHARGE(lookahead_samples);
    CHARGE(blocks_unused);
}

static void charge_worker_totals(struct backend *backend, const struct totals *totals)
{
    CHARGE_AS(reads, served_reads);
    CHARGE_AS(active_ns, serving_ns);
}

static void set_statement(struct model *model, struct backend *backend, struct entry *statement)
{
    backend->statement = statement;
    backend->sample.statement_id = statement->row.is_other ? 0 : statement->key.id;
    backend->entry.row.statement = statement == &model->nowhere ? NULL : &statement->row;
}

static void note_gaps(struct model *model, struct backend *backend, uint32_t gaps)
{
    /* Hits are always known by backend; only relations need probes for them. */
    gaps &= ~(uint32_t)GAP_HIT_PROBES;

    if (backend->entry.row.is_io_worker)
        gaps &= ~(uint32_t)GAP_CALLS;

    struct backend *leader = NULL;
    if (backend->entry.row.leader_pid)
        leader = rows_find_backend(model, backend->entry.row.leader_pid);
    else
        gaps &= ~(uint32_t)GAP_PARALLEL_PROBES;

    if (leader) {
        gaps &= ~(uint32_t)GAP_CALLS;
        leader->entry.standing_gaps |= gaps & GAP_PARALLEL_PROBES;
        if (backend->statement == &model->nowhere)
            set_statement(model, backend, leader->statement);
    }
    backend->entry.standing_gaps |= gaps;
    backend->statement->standing_gaps |= gaps;
    backend->entry.touched = true;
}

void samples_apply(struct model *model, const struct sample_record *sample)
{
    struct backend *backend = backend_of(model, sample);
    if (!backend || backend->entry.row.exited)
        return;

    uint8_t flags = sample->head.flags;
    note_gaps(model, backend, sample->gaps);

    struct totals totals = sample->totals;
    reads_advance_depth(model, backend, sample->head.time_ns);
    if (backend->entry.row.is_io_worker) {
        symptoms_sample_worker(model, backend, sample);
        charge_worker_totals(backend, &totals);
    } else {
        charge_totals(backend, &totals);
    }

    /* A parallel worker keeps its leader's statement, of which its own copy may be cut short. */
    bool follows_leader = sample->leader_pid && backend->statement != &model->nowhere;
    if (flags & SAMPLE_NEW_STATEMENT && !follows_leader &&
        sample->statement_order >= backend->sample.statement_order) {
        backend->sample.statement_order = sample->statement_order;
        set_statement(model, backend, rows_find_statement(model, sample->statement_id));
        note_gaps(model, backend, sample->gaps);
    }
    backend->sample.head.flags = flags;
    backend->sample.gaps = sample->gaps;
    backend->sample.settings = backend->entry.row.settings = sample->settings;
    backend->entry.row.running = flags & SAMPLE_ACTIVE;
    if (flags & SAMPLE_EXITED)
        retire(model, backend, sample->head.time_ns);
}
