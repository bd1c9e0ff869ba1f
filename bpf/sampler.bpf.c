/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Task iterators, run by the live source. A cached, busy backend fires no probe of its own. */
#define FROM_ANOTHER_TASK

#include "calls.h"
#include "roles.h"
#include "statements.h"
#include "waits.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile __u64 id_salt = 0;
const volatile __u64 page_bytes = 0;
const volatile bool kernel_can_cast = false;
struct probed_server servers[MAX_SERVERS] = {};
__u32 process_gaps = 0;
__u32 pid_namespace_level = 0;
__u64 lost_events = 0;
bool adopt_backends = false;

/* For the estimate of what the probes cost. */
__u64 switches_seen = 0;
__u64 traps_seen = 0;

/* The task's own may be in use on another CPU. Only one iterator runs at a time. */
static struct scratch iterator_scratch;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 8192);
    __type(key, __u32);
    __type(value, struct target);
} targets SEC(".maps");

INLINE __u32 visible_pid(struct task_struct *task)
{
    return pid_at_level(BPF_CORE_READ(task, group_leader), pid_namespace_level);
}

/* Picks up the statement and the wait that the backend is in the middle of. */
INLINE void join_backend(struct process *self, struct task_struct *task, bool asleep)
{
    const struct layout *layout = &server_of(self)->layout;
    struct scratch *scratch = &iterator_scratch;
    __u32 state = ABSENT;
    __s64 started = 0;
    if (read_activity_entry(self, task, scratch)) {
        state = FIELD(__u32, scratch, layout->entry_state);
        started = FIELD(__s64, scratch, layout->entry_started);
    }
    enum wait_kind wait = asleep ? classify_wait_event(self, task, state) : WAIT_OTHER;

    if (state == layout->state_running) {
        follow_activity_entry(self, task, scratch);
        self->totals.calls = self->has_statement_probes;
    } else if (wait == WAIT_IDLE || is_idle_state(layout, state)) {
        self->active_since_ns = 0;
        self->statement_order = started;
        self->has_boundary = !self->has_statement_probes;
        wait = WAIT_IDLE;
    }
    if (self->has_statement_probes)
        self->statement_order = started;
    if (asleep)
        begin_wait(self, task, wait, bpf_ktime_get_ns());
}

INLINE void adopt_server_process(struct process *self, struct task_struct *task)
{
    self->adopted = true;
    enum role role = role_from_globals(self, task);
    /* Workers go first, so that none misses a read that a watched backend hands over. */
    if (role != ROLE_IO_WORKER && !adopt_backends)
        return;

    introduce(self, task, &iterator_scratch, role);
    bool asleep = task->__state != TASK_RUNNING;
    if (role == ROLE_BACKEND)
        join_backend(self, task, asleep);
    else if (asleep)
        self->active_since_ns = 0;
    barrier();
    self->role = role;

    /* It may have woken while it still had no role. */
    barrier();
    if (role == ROLE_BACKEND && asleep && task->__state == TASK_RUNNING) {
        self->off_cpu.since_ns = 0;
        if (!self->has_statement_probes)
            start_activity(self, bpf_ktime_get_ns());
    }
}

INLINE void adopt_plain_process(struct process *self, struct task_struct *task)
{
    __u64 now_ns = bpf_ktime_get_ns();
    self->settings = (struct session_settings){-1, -1, -1};
    start_activity(self, now_ns);
    send_sample(self, task, &iterator_scratch, 0, now_ns);
    self->role = ROLE_PROCESS;
}

SEC("iter.s/task")
int adopt_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    pid_namespace_level = bpf_get_current_task_btf()->thread_pid->level;
    if (!task || task->flags & PF_EXITING)
        return 0;

    __u32 pid = visible_pid(task);
    __u32 parent_pid = visible_pid(BPF_CORE_READ(task, group_leader, real_parent));
    const struct target *own = bpf_map_lookup_elem(&targets, &pid);
    const struct target *target = own ? own : bpf_map_lookup_elem(&targets, &parent_pid);
    if (!target || (!own && target->kind != TARGET_POSTMASTER))
        return 0;

    struct process *self =
        bpf_task_storage_get(&processes, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
    if (!self)
        count_loss();
    if (!self || self->role != ROLE_NONE)
        return 0;
    self->pid = pid;
    self->server = target->server;

    if (task->flags & PF_IO_WORKER) {
        mark_device_bytes(&self->call, task);
        self->role = ROLE_RING_THREAD;
    } else if (task->pid != task->tgid) {
        self->role = target->kind == TARGET_PROCESS ? ROLE_THREAD : ROLE_NONE;
    } else if (target->kind == TARGET_PROCESS) {
        if (adopt_backends)
            adopt_plain_process(self, task);
    } else if (own && target->kind == TARGET_POSTMASTER) {
        self->role = adopt_backends ? ROLE_POSTMASTER : ROLE_NONE;
    } else {
        self->wanted = own != NULL;
        self->has_statement_probes = target->has_statement_probes;
        adopt_server_process(self, task);
    }
    return 0;
}

INLINE void refresh_backend(struct process *self, struct task_struct *task)
{
    if (!self->has_statement_probes)
        follow_activity_entry(self, task, &iterator_scratch);
    refresh_blocks(self, task, &iterator_scratch);
    if (self->totals.reads != self->sampled_reads)
        refresh_settings(self, task);
    self->sampled_reads = self->totals.reads;
}

SEC("iter.s/task")
int sample_tasks(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task) {
        /* Through the ring, so that it follows the samples. The live source repeats a lost one. */
        struct tick_record tick = {.head = HEAD(tick, RECORD_TICK, 0, 0, bpf_ktime_get_ns())};
        bpf_ringbuf_output(&records, &tick, sizeof(tick), BPF_RB_NO_WAKEUP);
        return 0;
    }

    struct process *self = process_of(task);
    if (self && self->role == ROLE_STARTING)
        settle_role(self, task, &iterator_scratch);
    if (self)
        release_forgotten_reads(self, task);
    if (!self || (!is_measured(self) && self->role != ROLE_IO_WORKER))
        return 0;

    /* Reading another task's memory is the costly part, and needless if it has not run. */
    __u32 switches = self->switches;
    bool has_run = switches != self->sampled_switches || task->__state == TASK_RUNNING;
    if (!has_run && !self->active_since_ns)
        return 0;
    if (has_run && self->role == ROLE_BACKEND)
        refresh_backend(self, task);
    if (send_sample(self, task, &iterator_scratch, 0, bpf_ktime_get_ns())) {
        __u32 traps = self->traps;
        switches_seen += switches - self->sampled_switches;
        traps_seen += traps - self->sampled_traps;
        self->sampled_switches = switches;
        self->sampled_traps = traps;
    }
    return 0;
}
