/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads a watched server's memory. A file that defines FROM_ANOTHER_TASK runs in a sleepable
 * iterator; all others run in the very task that they read.
 */
#pragma once

#include "state.h"

#ifdef FROM_ANOTHER_TASK
static const bool from_another_task = true;
#else
static const bool from_another_task = false;
#endif

INLINE bool read_memory(struct task_struct *task, void *to, __u64 bytes, __u64 address)
{
    if (from_another_task)
        return bpf_copy_from_user_task(to, bytes, (void *)address, task, 0) == 0;
    return bpf_probe_read_user(to, bytes, (void *)address) == 0;
}

INLINE __u64 read_u64(struct task_struct *task, __u64 address)
{
    __u64 value = 0;
    if (address)
        read_memory(task, &value, sizeof(value), address);
    return value;
}

/* -1 if it cannot be read. */
INLINE __s32 read_int(struct task_struct *task, __u64 address)
{
    __s32 value = -1;
    return address && read_memory(task, &value, sizeof(value), address) ? value : -1;
}

/* Copies a struct, up to the end of the field at last_offset, for FIELD() to pick from. */
INLINE bool read_struct(struct task_struct *task, struct scratch *scratch, __u64 address,
                        __u32 last_offset)
{
    __u64 bytes = (last_offset & (MAX_STRUCT_BYTES - 1)) + sizeof(__u64);
    return read_memory(task, scratch->fields, bytes, address);
}

#define FIELD(type, scratch, offset)                                                               \
    (*(type *)&(scratch)->fields[(offset) & (MAX_STRUCT_BYTES - 1)])

#define LARGER(a, b) ((a) > (b) ? (a) : (b))

/* Returns the length with the terminator, or 0 or less. */
INLINE long read_text(struct task_struct *task, struct scratch *scratch, __u64 address)
{
    if (!from_another_task)
        return bpf_probe_read_user_str(scratch->text, STATEMENT_TEXT_BYTES, (void *)address);
    if (!read_memory(task, scratch->text, STATEMENT_TEXT_BYTES, address))
        return 0;
    return bpf_probe_read_kernel_str(scratch->text, STATEMENT_TEXT_BYTES, scratch->text);
}

/* NULL if the task was preempted inside a probe that has it. */
INLINE struct scratch *take_scratch(struct process *self)
{
    if (self->scratch_in_use)
        return NULL;
    self->scratch_in_use = true;
    barrier();
    return &self->scratch;
}

INLINE void return_scratch(struct process *self)
{
    barrier();
    self->scratch_in_use = false;
}
