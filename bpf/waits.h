/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says what a sleep is for, from PostgreSQL's wait event. */
#pragma once

#include "memory.h"
#include "send.h"

/* The top byte of a wait event, unchanged since version 10. */
enum {
    CLASS_LWLOCK = 0x01,
    CLASS_ACTIVITY = 0x05,
    CLASS_IO = 0x0a,
    CLASS_SHIFT = 24
};

INLINE bool is_idle_state(const struct layout *layout, __u32 state)
{
    return state == layout->state_idle || state == layout->state_idle_in_transaction ||
           state == layout->state_idle_in_aborted_transaction;
}

INLINE enum wait_kind stall_at(struct process *self, enum sleep_place place)
{
    self->off_cpu.place = place;
    return WAIT_STALL;
}

/* The state is that of the activity entry, or ABSENT. */
SHARED enum wait_kind classify_wait_event(struct process *self, struct task_struct *task,
                                          __u32 state)
{
    const struct probed_server *server = server_of(self);
    const struct layout *layout = &server->layout;
    __u32 event = 0;
    read_memory(task, &event, sizeof(event), self->wait_event_address);

    if (event == layout->wait_client_read || event >> CLASS_SHIFT == CLASS_ACTIVITY)
        return WAIT_IDLE;
    if (event == layout->wait_aio_completion)
        return stall_at(self, server->io_method == IO_METHOD_WORKER ? SLEEP_ON_COMPLETION
                                                                    : SLEEP_ON_OTHERS_READ);
    if (event == layout->wait_buffer_io)
        return stall_at(self, SLEEP_ON_OTHERS_READ);
    /* Whoever holds a ring's lock is draining it, and the ring may be ours. */
    if (event == (CLASS_LWLOCK << CLASS_SHIFT | layout->wait_ring_lock_tranche))
        return stall_at(self, self->ring_depth > 0 ? SLEEP_ON_OWN_RING : SLEEP_ON_OTHERS_READ);
    /* These two get here only if the call began before the attach. */
    if (event == layout->wait_data_file_read)
        return stall_at(self, SLEEP_IN_READ_CALL);
    if (event == layout->wait_ring_execution)
        return stall_at(self, SLEEP_ON_OWN_RING);
    if (event >> CLASS_SHIFT == CLASS_IO && self->call.kind == CALL_NONE)
        return WAIT_WRITE;
    if (event == layout->wait_vacuum_delay)
        return WAIT_VACUUM_DELAY;

    /* A background process that naps between rounds of work runs no statement. */
    bool at_work = state == ABSENT || state == layout->state_running ||
                   state == layout->state_disabled || self->call.kind != CALL_NONE;
    return at_work ? WAIT_OTHER : WAIT_IDLE;
}

INLINE void begin_wait(struct process *self, struct task_struct *task, enum wait_kind kind,
                       __u64 now_ns)
{
    struct off_cpu *off_cpu = &self->off_cpu;
    off_cpu->kind = kind;
    off_cpu->arrivals = arrivals_of(task);
    if (bpf_core_field_exists(task->sched_info))
        off_cpu->run_delay_ns = task->sched_info.run_delay;
    off_cpu->since_ns = now_ns;
    if (kind == WAIT_STALL) {
        if (off_cpu->place == SLEEP_ON_OTHERS_READ && !off_cpu->owner_pid)
            off_cpu->owner_pid = ANOTHER_PROCESS;
        struct record record = HEAD(record, RECORD_SLEEP, off_cpu->place, self->pid, now_ns);
        SEND(self, record);
    }
}

/* In a read call the kernel knows what the wait event must be, which tests the numbering. */
INLINE void check_wait_event(struct process *self, struct task_struct *task, __u32 expected,
                             __u8 which_check)
{
    if (self->server == NO_SERVER || self->wait_checks & which_check)
        return;
    self->wait_checks |= which_check;
    struct probed_server *server = server_of(self);
    /* A base backup reads relation files under a wait event of its own. */
    if (self->backend_type != server->layout.type_wal_sender &&
        (__u32)read_int(task, self->wait_event_address) != expected)
        server->gaps |= GAP_WAIT_EVENTS;
}

enum {
    CHECK_READ_CALL = 1,
    CHECK_RING_SUBMIT = 2
};
