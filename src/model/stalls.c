#include "state.h"

void stalls_charge_total(struct backend *backend, uint64_t stall_total_ns)
{
    uint64_t gained_ns = excess(stall_total_ns, backend->sample.totals.stall_ns);
    if (gained_ns == 0)
        return;
    backend->sample.totals.stall_ns = stall_total_ns;
    IN_TALLIES(tally->n.stall_ns += gained_ns, BACKEND_ROWS(backend));
}

static const struct read *likeliest_read(const struct backend *backend, enum sleep_place place)
{
    if (!backend->in_flight || place == SLEEP_ON_OTHERS_READ)
        return NULL;
    if (place == SLEEP_IN_READ_CALL || place == SLEEP_IN_SUBMISSION)
        return backend->in_flight->prev;
    /* A stream consumes in order, so it waits for its oldest unfinished read. */
    return backend->in_flight;
}

void stalls_sleep(struct backend *backend, const struct record *record)
{
    const struct read *read = likeliest_read(backend, record->flags);
    backend->sleep = (struct sleep){.began_ns = record->time_ns,
                                    .read_id = read ? read->id : 0,
                                    .depth = backend->depth,
                                    .place = record->flags};
}

static void count_stall(struct model *model, struct backend *backend, struct entry *relation,
                        const struct finished_stall *stall)
{
    uint32_t bin = duration_bin(stall->asleep_ns);
    IN_TALLIES(
        {
            tally->n.stalls++;
            tally->n.stall_depth_sum += stall->depth;
            histogram_add(&tally->stalls, bin, 1);
        },
        BACKEND_ROWS(backend), relation);
    if (model->listener.stall_finished)
        model->listener.stall_finished(model->listener.context, &backend->entry.row, stall);
}

void stalls_close_for_read(struct model *model, struct backend *backend, struct read *read)
{
    if (!read->stall_is_open)
        return;
    read->stall_is_open = false;
    symptoms_close_stall(backend, read);
    count_stall(model, backend, read->relation, &read->stall);
}

/* Any completion ends a wait on a ring, so one read can take several sleeps. */
static void blame_read(struct model *model, struct backend *backend, struct read *read,
                       const struct finished_stall *sleep)
{
    if (read->stall_is_open) {
        read->stall.asleep_ns += sleep->asleep_ns;
        read->stall.ended_ns = sleep->ended_ns;
    } else {
        read->stall = *sleep;
        read->stall_is_open = true;
    }
    open_tally(read->relation)->n.stall_ns += sleep->asleep_ns;

    bool ahead = !(read->facts.flags & READ_SYNCHRONOUS) || read->announced;
    if (ahead && !read->facts.stalled)
        IN_TALLIES(tally->n.late_reads++, READ_ROWS(backend, read));
    read->facts.stalled = true;
    if (read->state == READ_IS_DONE)
        stalls_close_for_read(model, backend, read);
}

static void blame_other(struct backend *backend, const struct finished_stall *sleep)
{
    IN_TALLIES(
        {
            tally->n.foreign_stall_ns += sleep->asleep_ns;
            if (sleep->owner_pid != ANOTHER_PROCESS)
                tally->foreign_owner_pid = sleep->owner_pid;
        },
        BACKEND_ROWS(backend));
}

void stalls_wake(struct model *model, struct backend *backend, const struct wake_record *record)
{
    stalls_charge_total(backend, record->stall_total_ns);

    struct finished_stall sleep = {.began_ns = backend->sleep.began_ns,
                                   .asleep_ns = record->asleep_ns,
                                   .depth = backend->sleep.depth};
    if (!sleep.began_ns)
        sleep.began_ns = excess(record->head.time_ns, record->asleep_ns);
    sleep.ended_ns = sleep.began_ns + sleep.asleep_ns;
    if (record->owner_pid != backend->entry.row.pid)
        sleep.owner_pid = record->owner_pid;

    uint64_t read_id = record->read_id ? record->read_id : backend->sleep.read_id;
    struct read *read = sleep.owner_pid ? NULL : reads_find(backend, read_id);
    bool was_in_flight =
        read && (read->state != READ_IS_DONE || read->facts.done_ns > sleep.began_ns);
    sleep.depth = MAX(sleep.depth + !was_in_flight, 1);

    symptoms_wake(backend, read, record);
    if (sleep.owner_pid)
        blame_other(backend, &sleep);
    if (read)
        blame_read(model, backend, read, &sleep);
    else
        count_stall(model, backend, &model->nowhere, &sleep);
    backend->sleep.began_ns = backend->sleep.read_id = 0;
}

void stalls_cut_short(struct model *model, struct backend *backend, uint64_t now_ns)
{
    if (backend->sleep.began_ns) {
        struct wake_record wake = {
            .head = RECORD_HEAD(wake, RECORD_WAKE, now_ns),
            .asleep_ns = excess(now_ns, backend->sleep.began_ns),
            .owner_pid = backend->sleep.place == SLEEP_ON_OTHERS_READ ? ANOTHER_PROCESS : 0};
        stalls_wake(model, backend, &wake);
    }
    struct read *read;
    DL_FOREACH (backend->in_flight, read)
        stalls_close_for_read(model, backend, read);
}
