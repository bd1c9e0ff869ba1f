/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds out what a postmaster's child is. It shows that before it reads its first block. */
#pragma once

#include "samples.h"

/* ROLE_STARTING until it can be told. */
INLINE enum role role_from_globals(struct process *self, struct task_struct *task)
{
    const struct probed_server *server = server_of(self);
    const __u64 *addresses = server->addresses;
    self->entry_address = read_u64(task, addresses[GLOBAL_ACTIVITY_ENTRY]);
    /* The PID proves that the addresses are right, and that the child has not run another program.
     */
    if (!self->entry_address ||
        (__u32)read_int(task, addresses[GLOBAL_PID]) != pid_at_level(task, task->thread_pid->level))
        return ROLE_STARTING;

    self->wait_event_address = read_u64(task, addresses[GLOBAL_WAIT_EVENT]);
    self->backend_type = read_int(task, addresses[GLOBAL_BACKEND_TYPE]);
    self->proc_number = read_int(task, addresses[GLOBAL_PROC_NUMBER]);
    /* Only I/O workers have no AIO state of their own. */
    if (addresses[GLOBAL_AIO_BACKEND] && !read_u64(task, addresses[GLOBAL_AIO_BACKEND]))
        return ROLE_IO_WORKER;

    bool watched = server->whole || self->wanted;
    __s32 leader_number = read_int(task, addresses[GLOBAL_LEADER_PROC_NUMBER]);
    if (leader_number >= 0) {
        struct server_key key = {leader_number, self->server};
        const struct leader *leader = bpf_map_lookup_elem(&leaders, &key);
        if (!leader)
            return ROLE_STARTING;
        self->leader_pid = leader->pid;
        self->blocks_frozen = !self->adopted && !(server->gaps & GAP_PARALLEL_PROBES);
        watched |= leader->watched;
    } else if (self->proc_number >= 0) {
        struct server_key key = {self->proc_number, self->server};
        struct leader leader = {self->pid, watched};
        if (bpf_map_update_elem(&leaders, &key, &leader, BPF_ANY))
            count_loss();
    }
    return watched ? ROLE_BACKEND : ROLE_BYSTANDER;
}

/* Sends the first sample, which has to come before any other record of the process. */
INLINE void introduce(struct process *self, struct task_struct *task, struct scratch *scratch,
                      enum role role)
{
    if (role != ROLE_BACKEND && role != ROLE_IO_WORKER)
        return;
    self->is_io_worker = role == ROLE_IO_WORKER;
    if (self->adopted)
        read_own_blocks(self, task, scratch, &self->uncounted_blocks);
    refresh_settings(self, task);
    __u64 now_ns = bpf_ktime_get_ns();
    start_activity(self, now_ns);
    send_sample(self, task, scratch, 0, now_ns);
}

SHARED void settle_role(struct process *self, struct task_struct *task, struct scratch *scratch)
{
    enum role role = role_from_globals(self, task);
    introduce(self, task, scratch, role);
    if (role != ROLE_STARTING)
        self->role = role;
}

/* The state of the task that hit a probe; NULL if it is not watched. */
INLINE struct process *settled_process_of(struct task_struct *task)
{
    struct process *self = process_of(task);
    if (self && self->role == ROLE_STARTING) {
        struct scratch *scratch = take_scratch(self);
        if (scratch) {
            settle_role(self, task, scratch);
            return_scratch(self);
        }
    }
    return self;
}
