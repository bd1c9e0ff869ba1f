/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Keeps a process's running totals up to date, and sends them. */
#pragma once

#include "memory.h"
#include "send.h"

INLINE void start_activity(struct process *self, __u64 now_ns)
{
    if (!self->active_since_ns)
        self->active_since_ns = now_ns;
}

/* In this order an iterator on another CPU can miss the time, but not count it twice. */
INLINE void stop_activity(struct process *self, __u64 now_ns)
{
    __u64 since_ns = self->active_since_ns;
    self->active_since_ns = 0;
    barrier();
    if (since_ns && now_ns > since_ns)
        self->totals.active_ns += now_ns - since_ns;
}

INLINE void add_wait(struct totals *totals, enum wait_kind kind, __u64 wait_ns)
{
    if (kind == WAIT_STALL)
        __sync_fetch_and_add(&totals->stall_ns, wait_ns);
    else if (kind == WAIT_FOR_CPU)
        totals->runqueue_ns += wait_ns;
    else if (kind == WAIT_WRITE)
        totals->write_wait_ns += wait_ns;
    else if (kind == WAIT_VACUUM_DELAY)
        totals->vacuum_delay_ns += wait_ns;
    else if (kind == WAIT_OTHER)
        totals->other_wait_ns += wait_ns;
}

INLINE bool read_blocks(struct process *self, struct task_struct *task, struct scratch *scratch,
                        __u64 address, struct blocks *blocks)
{
    const struct layout *layout = &server_of(self)->layout;
    __u32 last = LARGER(LARGER(layout->usage_hit, layout->usage_read), layout->usage_written);
    if (!read_struct(task, scratch, address, last))
        return false;
    blocks->hit = FIELD(__u64, scratch, layout->usage_hit);
    blocks->read = FIELD(__u64, scratch, layout->usage_read);
    blocks->written = FIELD(__u64, scratch, layout->usage_written);
    return true;
}

INLINE bool read_own_blocks(struct process *self, struct task_struct *task, struct scratch *scratch,
                            struct blocks *blocks)
{
    return read_blocks(self, task, scratch, server_of(self)->addresses[GLOBAL_BUFFER_USAGE],
                       blocks);
}

/* The counter lags for a moment while a leader absorbs its workers' blocks. */
INLINE void raise_to(__u64 *total, __u64 counter, __u64 uncounted)
{
    if (counter > uncounted + *total)
        *total = counter - uncounted;
}

/* Like EXPLAIN, this leaves out a parallel worker's start-up and shutdown. */
SHARED void refresh_blocks(struct process *self, struct task_struct *task, struct scratch *scratch)
{
    struct blocks blocks;
    if (self->role != ROLE_BACKEND || (self->blocks_frozen && !self->in_parallel_query) ||
        !read_own_blocks(self, task, scratch, &blocks))
        return;
    raise_to(&self->totals.blocks_hit, blocks.hit, self->uncounted_blocks.hit);
    raise_to(&self->totals.blocks_read, blocks.read, self->uncounted_blocks.read);
    raise_to(&self->totals.blocks_written, blocks.written, self->uncounted_blocks.written);
}

SHARED void refresh_settings(struct process *self, struct task_struct *task)
{
    const __u64 *addresses = server_of(self)->addresses;
    self->settings = (struct session_settings){
        (__s16)read_int(task, addresses[GLOBAL_EFFECTIVE_IO_CONCURRENCY]),
        (__s16)read_int(task, addresses[GLOBAL_MAINTENANCE_IO_CONCURRENCY]),
        (__s16)read_int(task, addresses[GLOBAL_IO_COMBINE_LIMIT])};
}

/* Includes the activity and the wait that are still going on. */
SHARED void totals_at(struct totals *totals, const struct process *self, struct task_struct *task,
                      __u64 now_ns)
{
    *totals = self->totals;
    barrier();
    __u64 active_since_ns = self->active_since_ns;
    __u64 off_since_ns = self->off_cpu.since_ns;
    if (active_since_ns && now_ns > active_since_ns)
        totals->active_ns += now_ns - active_since_ns;
    if (off_since_ns && now_ns > off_since_ns && self->off_cpu.arrivals == arrivals_of(task))
        add_wait(totals, self->off_cpu.kind, now_ns - off_since_ns);
}

INLINE __u32 gaps_of(const struct process *self, struct task_struct *task)
{
    if (self->server != NO_SERVER)
        return server_of(self)->gaps | (self->has_statement_probes ? 0 : GAP_CALLS);
    bool uses_libaio = bpf_core_field_exists(task->mm->ioctx_table) && task->mm->ioctx_table;
    return process_gaps | (uses_libaio ? GAP_LINUX_AIO : 0);
}

/* Everything but the totals. */
SHARED void describe(struct sample_record *sample, const struct process *self,
                     struct task_struct *task, __u8 flags, __u64 now_ns)
{
    if (self->active_since_ns)
        flags |= SAMPLE_ACTIVE;
    sample->head = (struct record)HEAD(*sample, RECORD_SAMPLE, flags, self->pid, now_ns);
    if (self->is_io_worker)
        sample->head.flags |= SAMPLE_IO_WORKER;
    sample->born_ns = task->start_time;
    sample->statement_order = self->statement_order;
    sample->leader_pid = self->leader_pid;
    sample->gaps = gaps_of(self, task);
    sample->settings = self->settings;
    sample->server = self->server;
    sample->backend_type = self->backend_type;
}

INLINE bool send_sample(struct process *self, struct task_struct *task, struct scratch *scratch,
                        __u8 flags, __u64 now_ns)
{
    totals_at(&scratch->sample.totals, self, task, now_ns);
    describe(&scratch->sample, self, task, flags, now_ns);
    return SEND(self, scratch->sample);
}
