/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Follows a postmaster's children and a watched process's threads from birth to exit. */
#include "calls.h"
#include "samples.h"

/* A process's last totals have no later sample to make up for them, so they get a second way out.
 */
struct {
    __uint(type, BPF_MAP_TYPE_QUEUE);
    __uint(max_entries, 8192);
    __type(value, struct sample_record);
} last_samples SEC(".maps");

INLINE enum role inherited_role(const struct process *parent, struct task_struct *child,
                                __u64 clone_flags)
{
    if (!(clone_flags & CLONE_THREAD))
        return parent->role == ROLE_POSTMASTER ? ROLE_STARTING : ROLE_NONE;
    if (child->flags & PF_IO_WORKER)
        return ROLE_RING_THREAD;
    return parent->server == NO_SERVER ? ROLE_THREAD : ROLE_NONE;
}

SEC("tp_btf/task_newtask")
int BPF_PROG(on_new_task, struct task_struct *child, __u64 clone_flags)
{
    const struct process *parent = process_of(bpf_get_current_task_btf());
    enum role role = parent ? inherited_role(parent, child, clone_flags) : ROLE_NONE;
    if (role == ROLE_NONE)
        return 0;

    struct process *self =
        bpf_task_storage_get(&processes, child, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!self) {
        count_loss();
        return 0;
    }
    self->pid = role == ROLE_STARTING ? pid_at_level(child, pid_namespace_level) : parent->pid;
    self->server = parent->server;
    mark_device_bytes(&self->call, child);
    self->role = role;
    return 0;
}

/* Spares the live source from going through /proc for new servers while there are none. */
__u64 servers_started = 0;

SEC("tp_btf/sched_process_exec")
int BPF_PROG(on_exec)
{
    /* Enough of "postgres" or "postmaster", anywhere in the name */
    char name[16];
    bpf_get_current_comm(name, sizeof(name));
#pragma unroll
    for (__u32 i = 0; i + 4 < sizeof(name); i++) {
        if (name[i] == 'p' && name[i + 1] == 'o' && name[i + 2] == 's' && name[i + 3] == 't' &&
            (name[i + 4] == 'g' || name[i + 4] == 'm'))
            __sync_fetch_and_add(&servers_started, 1);
    }
    return 0;
}

SEC("tp_btf/sched_process_exit")
int BPF_PROG(on_exit, struct task_struct *task)
{
    struct process *self = process_of(task);
    if (!self)
        return 0;

    release_quick_reads(self, task);
    bool has_row = is_measured(self) || self->role == ROLE_IO_WORKER;
    self->role = ROLE_NONE;
    if (!has_row)
        return 0;
    __u64 now_ns = bpf_ktime_get_ns();
    stop_activity(self, now_ns);
    if (!send_sample(self, task, &self->scratch, SAMPLE_EXITED, now_ns))
        bpf_map_push_elem(&last_samples, &self->scratch.sample, BPF_ANY);
    return 0;
}
