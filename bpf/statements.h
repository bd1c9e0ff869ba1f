/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Notices that a backend has moved on to another statement. A statement that is repeated word for
 * word costs no record.
 */
#pragma once

#include "quick_reads.h"
#include "samples.h"

struct text_hash {
    const char *text;
    __u64 hash;
};

static long hash_step(__u32 step, struct text_hash *state)
{
    __u64 at = (__u64)step * HASH_STEP_BYTES;
    barrier_var(at);
    const __u64 *words = (const __u64 *)&state->text[at & (STATEMENT_TEXT_BYTES - HASH_STEP_BYTES)];
    __u64 hash = state->hash;
#pragma unroll
    for (__u32 i = 0; i < HASH_STEP_BYTES / sizeof(__u64); i++) {
        hash = (hash ^ words[i]) * 0x9e3779b97f4a7c15ULL;
        hash ^= hash >> 29;
    }
    state->hash = hash;
    return 0;
}

/* Never 0. Clears what follows the text, since the hash and the record take whole words. */
INLINE __u64 hash_text(struct scratch *scratch, __u64 length)
{
    __builtin_memset(&scratch->text[length], 0, HASH_STEP_BYTES);
    struct text_hash state = {scratch->text, 0};
    bpf_loop((length + HASH_STEP_BYTES - 1) / HASH_STEP_BYTES, hash_step, &state, 0);
    return state.hash | 1;
}

/* Takes the scratch's text, whose length is what read_text() returned. */
SHARED void announce_statement(struct process *self, struct task_struct *task,
                               struct scratch *scratch, long length, __s64 order)
{
    barrier_var(length);
    if (length < 0 || length > STATEMENT_TEXT_BYTES)
        length = 0;
    __u64 hash = hash_text(scratch, length);
    if (hash == self->statement_hash && !from_another_task)
        return;

    if (!from_another_task)
        release_quick_reads(self, task);
    __u64 now_ns = bpf_ktime_get_ns();
    if (self->has_boundary) {
        scratch->sample.totals = self->boundary;
    } else {
        refresh_blocks(self, task, scratch);
        totals_at(&scratch->sample.totals, self, task, now_ns);
    }
    refresh_settings(self, task);
    describe(&scratch->sample, self, task, SAMPLE_NEW_STATEMENT, now_ns);
    __u64 bytes =
        sizeof(scratch->sample) + (length + sizeof(__u64)) / sizeof(__u64) * sizeof(__u64);
    scratch->sample.head.bytes = bytes;
    scratch->sample.statement_order = order;
    bool sent = send_bytes(self, &scratch->sample, bytes);
    /* After an iterator, the task is left to announce its next statement, whatever that is. */
    self->statement_hash = sent && !from_another_task ? hash : 0;
}

/* The backend's entry in pg_stat_activity, for FIELD(). False if it is unknown or being written. */
INLINE bool read_activity_entry(struct process *self, struct task_struct *task,
                                struct scratch *scratch)
{
    const struct probed_server *server = server_of(self);
    const struct layout *layout = &server->layout;
    __u32 last = LARGER(LARGER(layout->entry_state, layout->entry_text), layout->entry_started);
    return !(server->gaps & GAP_STATEMENTS) &&
           read_struct(task, scratch, self->entry_address, last) &&
           FIELD(__u32, scratch, layout->entry_change_count) % 2 == 0;
}

/* Without statement probes. Returns the backend's state, or ABSENT. */
SHARED __u32 follow_activity_entry(struct process *self, struct task_struct *task,
                                   struct scratch *scratch)
{
    if (!read_activity_entry(self, task, scratch))
        return ABSENT;
    const struct layout *layout = &server_of(self)->layout;
    __u32 state = FIELD(__u32, scratch, layout->entry_state);
    __s64 started = FIELD(__s64, scratch, layout->entry_started);
    if (started == self->statement_order)
        return state;

    long length = read_text(task, scratch, FIELD(__u64, scratch, layout->entry_text));
    /* Text that changed while it was read could show a literal without its quotes. */
    if (from_another_task && read_int(task, self->entry_address + layout->entry_change_count) !=
                                 FIELD(__s32, scratch, layout->entry_change_count))
        return state;
    announce_statement(self, task, scratch, length, started);
    if (!from_another_task) {
        self->statement_order = started;
        self->has_boundary = false;
    }
    return state;
}

/* What the backend does from here on belongs to its next statement, if that is a different one. */
INLINE void mark_boundary(struct process *self, struct task_struct *task, struct scratch *scratch)
{
    refresh_blocks(self, task, scratch);
    self->boundary = self->totals;
    self->has_boundary = true;
}

/* Before a read is recorded, so that it is charged to the right statement. */
INLINE void check_statement(struct process *self, struct task_struct *task)
{
    const struct probed_server *server = server_of(self);
    if (self->role != ROLE_BACKEND || self->has_statement_probes || server->gaps & GAP_STATEMENTS ||
        (__s64)read_u64(task, self->entry_address + server->layout.entry_started) ==
            self->statement_order)
        return;
    struct scratch *scratch = take_scratch(self);
    if (scratch) {
        follow_activity_entry(self, task, scratch);
        return_scratch(self);
    }
}
