/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Brackets a system call that reads or submits reads: its CPU time, and the bytes it sent down. */
#pragma once

#include "send.h"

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

INLINE void end_call(struct process *self, struct task_struct *task)
{
    struct call *call = &self->call;
    __u8 kind = call->kind;
    call->kind = CALL_NONE;
    if (kind <= CALL_UNRELATED)
        return;

    __u64 now_ns = bpf_ktime_get_ns();
    check_device_bytes(self, task, call->owner_pid, now_ns);
    if (kind == CALL_READ)
        send_progress(self, RECORD_READ_DONE,
                      waited_for_device(call, call->end_offset) ? 0 : READ_FROM_OS_CACHE,
                      call->owner_pid, call->read_id, now_ns);

    struct process *owner = owner_of(self, task);
    if (owner)
        __sync_fetch_and_add(&owner->totals.submit_ns, now_ns - call->began_ns - call->off_cpu_ns);
}
