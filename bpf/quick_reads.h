/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads that were over within their call go to the ring buffer in small groups, since the trip is
 * the dearest part of their probe. Whatever else the task reports must release the group first.
 */
#pragma once

#include "memory.h"
#include "send.h"

SHARED void send_quick_reads(struct process *self, struct task_struct *task,
                             struct read_record *reads, __u64 count)
{
    /* An iterator cannot reach a thread's process, so the thread passes those totals on later. */
    struct process *owner = from_another_task ? self : owner_of(self, task);
    barrier_var(count);
    if (!owner || count == 0 || count > QUICK_READS_IN_GROUP)
        return;
    if (bpf_ringbuf_output(&records, reads, count * sizeof(*reads), wakeup_flag(self)) != 0)
        __sync_fetch_and_add(&lost_events, count);

    __u64 bytes = 0, calls_ns = 0;
    for (__u64 i = 0; i < count; i++) {
        bytes += reads[i].bytes;
        calls_ns += reads[i].latency_ns;
    }
    if (!from_another_task && self->role == ROLE_THREAD && self->totals.reads) {
        count += __sync_lock_test_and_set(&self->totals.reads, 0);
        bytes += __sync_lock_test_and_set(&self->totals.read_bytes, 0);
        calls_ns += __sync_lock_test_and_set(&self->totals.submit_ns, 0);
    }
    count_reads(owner, count, bytes);
    __sync_fetch_and_add(&owner->totals.submit_ns, calls_ns);
}

/* Against a probe that was preempted, and against the iterator on another CPU. */
INLINE bool lock_group(struct process *self)
{
    return !__sync_lock_test_and_set(&self->group_is_locked, true);
}

INLINE void unlock_group(struct process *self)
{
    __sync_lock_test_and_set(&self->group_is_locked, false);
}

INLINE void release_quick_reads(struct process *self, struct task_struct *task)
{
    if (!self->group_size || !lock_group(self))
        return;
    send_quick_reads(self, task, self->group, self->group_size);
    self->group_size = 0;
    unlock_group(self);
}

/* A thread keeps a copy of the answer, for paths on which it does not look up its process. */
INLINE void note_reader(struct process *self, struct process *owner, struct task_struct *task)
{
    if (!owner->reader_tid)
        owner->reader_tid = task->pid;
    else if (owner->reader_tid != (__u32)task->pid)
        owner->has_many_readers = true;
    self->has_many_readers = owner->has_many_readers;
}

/* Only if no other task has anything to report for the same row, which would overtake them. */
INLINE bool may_start_group(struct process *self, struct task_struct *task)
{
    if (self->server != NO_SERVER && server_of(self)->io_method == IO_METHOD_WORKER)
        return false;
    struct process *owner = owner_of(self, task);
    if (!owner)
        return false;
    note_reader(self, owner, task);
    return !owner->has_many_readers && owner->ring_depth <= 0;
}

INLINE void add_quick_read(struct process *self, struct task_struct *task, struct read_record *read)
{
    if ((!self->group_size && !may_start_group(self, task)) || !lock_group(self)) {
        send_quick_reads(self, task, read, 1);
        return;
    }
    __u64 size = self->group_size;
    barrier_var(size);
    if (size < QUICK_READS_IN_GROUP) {
        self->group[size] = *read;
        self->group_size = ++size;
    }
    unlock_group(self);
    if (size == QUICK_READS_IN_GROUP)
        release_quick_reads(self, task);
}

/* For the iterator. A task that is still reading is about to release the group itself. */
INLINE void release_forgotten_reads(struct process *self, struct task_struct *task)
{
    const __u64 forgotten_after_ns = 100000;
    if (self->group_size && bpf_ktime_get_ns() > self->group[0].head.time_ns + forgotten_after_ns)
        release_quick_reads(self, task);
}
