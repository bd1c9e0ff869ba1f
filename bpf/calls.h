/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Brackets a system call that reads or submits reads: its CPU time, and the bytes it sent down. */
#pragma once

#include "quick_reads.h"

INLINE void mark_device_bytes(struct call *call, struct task_struct *task)
{
    call->accounted_bytes = task->ioac.read_bytes;
    call->followed_bytes = 0;
    call->fetched_from = ~0ULL;
    call->slept = false;
}

/* A fast device can answer before the reader gets to sleep. Readahead starts beyond the read. */
INLINE bool waited_for_device(const struct call *call, __u64 end_offset)
{
    return call->slept || call->fetched_from < end_offset;
}

INLINE void begin_call(struct process *self, struct task_struct *task, enum call_kind kind,
                       __u32 owner_pid, __u64 now_ns)
{
    self->call.kind = kind;
    self->call.owner_pid = owner_pid;
    self->call.began_ns = now_ns;
    self->call.off_cpu_ns = 0;
    mark_device_bytes(&self->call, task);
}

/* A task counts its bytes before a throttle or a stacked device can hand them to another thread. */
INLINE void check_device_bytes(struct process *self, struct task_struct *task, __u32 owner_pid,
                               __u64 now_ns)
{
    struct call *call = &self->call;
    if (task->ioac.read_bytes - call->accounted_bytes <= call->followed_bytes)
        return;
    struct device_record record = {
        HEAD(record, RECORD_DEVICE_READ, DEVICE_OWNER_LOST, owner_pid, now_ns),
        .relation = call->relation};
    SEND(self, record);
}

/* For a read whose end will have a record of its own. */
SHARED void send_open_read(struct process *self, struct task_struct *task,
                           struct read_record *record)
{
    struct process *owner = owner_of(self, task);
    if (!owner || !is_measured(owner))
        return;
    note_reader(self, owner, task);
    release_quick_reads(self, task);
    if (!(record->head.flags & READ_SYNCHRONOUS))
        __sync_fetch_and_add(&owner->ring_depth, 1);
    send_read(self, owner, record);
}

/* A longer copy could hide a read from an interval. */
#define MAX_HELD_READ_BYTES (128 * 1024)

/*
 * A read from the page cache is over within its call, and then one record will do for both its
 * ends. So its submission is held back until that is known. Whatever else happens to the task
 * first must release it. Threads that read side by side hold nothing, or their overlap is lost.
 */
INLINE void hold_or_send_read(struct process *self, struct task_struct *task,
                              struct read_record *record)
{
    if (record->head.flags & READ_DIRECT || record->bytes > MAX_HELD_READ_BYTES ||
        self->has_many_readers) {
        send_open_read(self, task, record);
        return;
    }
    self->call.held_read = *record;
    barrier();
    self->call.holds_read = true;
}

/* Atomic, since a probe can be preempted, and the scheduler's probe then wants it too. */
INLINE bool take_held_read(struct call *call)
{
    return call->holds_read && __sync_lock_test_and_set(&call->holds_read, false);
}

INLINE void release_held_read(struct process *self, struct task_struct *task)
{
    if (take_held_read(&self->call))
        send_open_read(self, task, &self->call.held_read);
}

/* Before any record that does not belong to a quick read. */
INLINE void release_reads(struct process *self, struct task_struct *task)
{
    release_quick_reads(self, task);
    release_held_read(self, task);
}

INLINE void close_call(struct process *self, struct task_struct *task, __u64 now_ns)
{
    self->call.kind = CALL_NONE;
    check_device_bytes(self, task, self->call.owner_pid, now_ns);
}

/* Once the held read is taken. Its latency is the call's time, since the task kept its CPU. */
INLINE void end_quick_call(struct process *self, struct task_struct *task, __u8 flags, __u64 now_ns)
{
    struct read_record *held = &self->call.held_read;
    held->head.type = RECORD_QUICK_READ;
    held->head.flags |= flags;
    held->latency_ns = now_ns - self->call.began_ns;
    close_call(self, task, now_ns);
    add_quick_read(self, task, held);
}

INLINE void end_call(struct process *self, struct task_struct *task)
{
    struct call *call = &self->call;
    if (call->kind <= CALL_UNRELATED) {
        call->kind = CALL_NONE;
        return;
    }

    __u64 now_ns = bpf_ktime_get_ns();
    bool has_read = call->kind == CALL_READ;
    __u8 flags = waited_for_device(call, call->end_offset) ? 0 : READ_FROM_OS_CACHE;
    if (has_read && take_held_read(call)) {
        end_quick_call(self, task, flags, now_ns);
        return;
    }
    close_call(self, task, now_ns);
    release_held_read(self, task);
    if (has_read)
        send_progress(self, RECORD_READ_DONE, flags, call->owner_pid, call->read_id, now_ns);
    struct process *owner = owner_of(self, task);
    if (owner)
        __sync_fetch_and_add(&owner->totals.submit_ns, now_ns - call->began_ns - call->off_cpu_ns);
}
