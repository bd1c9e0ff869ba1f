/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Time off the CPU: one mechanism that finds stalls under every io_method. */
#include "calls.h"
#include "rings.h"
#include "roles.h"
#include "statements.h"
#include "waits.h"

/* Where the kernel itself knows that the sleep is for a read. */
INLINE bool sleeps_for_own_call(struct process *self, const struct process *owner)
{
    struct off_cpu *off_cpu = &self->off_cpu;
    if (self->call.kind == CALL_READ) {
        off_cpu->place = SLEEP_IN_READ_CALL;
        off_cpu->read_id = self->call.read_id;
    } else if (self->call.kind > CALL_UNRELATED) {
        off_cpu->place = SLEEP_IN_SUBMISSION;
    } else if (self->awaited_ring && (self->role == ROLE_BACKEND || owner->ring_depth > 0)) {
        off_cpu->owner_pid = other_owner_of_ring(self, self->awaited_ring);
        off_cpu->place = off_cpu->owner_pid ? SLEEP_ON_OTHERS_READ : SLEEP_ON_OWN_RING;
    } else {
        return false;
    }
    return true;
}

/* Without statement probes, a backend's switches are where its statements show their ends. */
INLINE enum wait_kind classify_backend_switch(struct process *self, struct task_struct *task,
                                              bool asleep, __u64 now_ns)
{
    if (self->has_statement_probes) {
        if (!self->active_since_ns)
            return WAIT_IDLE;
        enum wait_kind kind = asleep ? classify_wait_event(self, task, ABSENT) : WAIT_FOR_CPU;
        return kind == WAIT_IDLE ? WAIT_OTHER : kind;
    }

    struct scratch *scratch = self->call.kind == CALL_NONE ? take_scratch(self) : NULL;
    __u32 state = scratch ? follow_activity_entry(self, task, scratch) : ABSENT;
    enum wait_kind kind = WAIT_IDLE;
    if (!is_idle_state(&server_of(self)->layout, state))
        kind = asleep ? classify_wait_event(self, task, state) : WAIT_FOR_CPU;
    if (kind == WAIT_IDLE)
        stop_activity(self, now_ns);
    if (scratch) {
        if (kind == WAIT_IDLE)
            mark_boundary(self, task, scratch);
        return_scratch(self);
    }
    return kind;
}

enum {
    PROGRESS_COMMAND_VACUUM = 1,
    PROGRESS_COMMAND_ANALYZE
};

/* A backend holds a handle out only while it starts a read, never while it waits to use one. */
INLINE __u8 describe_stall(struct process *self, struct task_struct *task)
{
    const struct probed_server *server = server_of(self);
    const struct layout *layout = &server->layout;
    __u64 hits = read_u64(task, server->addresses[GLOBAL_BUFFER_USAGE] + layout->usage_hit);
    __u8 flags = hits != self->hits_at_stall ? WAKE_AFTER_HITS : 0;
    self->hits_at_stall = hits;

    __u64 aio_backend = read_u64(task, server->addresses[GLOBAL_AIO_BACKEND]);
    if (aio_backend && read_u64(task, aio_backend + layout->aio_handed_out))
        flags |= WAKE_STARTING_READ;

    __u64 entry = self->entry_address;
    __s32 command = entry ? read_int(task, entry + layout->entry_command) : 0;
    if (command == PROGRESS_COMMAND_VACUUM || command == PROGRESS_COMMAND_ANALYZE)
        flags |= WAKE_IN_MAINTENANCE;
    return flags;
}

INLINE void leave_cpu(struct process *self, struct task_struct *task, __u32 state, __u64 now_ns)
{
    bool asleep = state != TASK_RUNNING;
    self->switches++;
    release_reads(self, task);
    self->call.slept |= (state & TASK_UNINTERRUPTIBLE) != 0;
    if (self->role == ROLE_IO_WORKER && asleep && !(state & TASK_UNINTERRUPTIBLE))
        stop_activity(self, now_ns);
    const struct process *owner = self->role >= ROLE_THREAD ? owner_of(self, task) : NULL;
    if (!owner)
        return;

    self->off_cpu.read_id = 0;
    self->off_cpu.owner_pid = 0;
    enum wait_kind kind = asleep ? WAIT_OTHER : WAIT_FOR_CPU;
    if (asleep && sleeps_for_own_call(self, owner))
        kind = WAIT_STALL;
    else if (self->role == ROLE_BACKEND)
        kind = classify_backend_switch(self, task, asleep, now_ns);
    bool in_stream = kind == WAIT_STALL && self->role == ROLE_BACKEND &&
                     self->off_cpu.place > SLEEP_IN_SUBMISSION;
    self->off_cpu.wake_flags = in_stream ? describe_stall(self, task) : 0;
    begin_wait(self, task, kind, now_ns);
}

/* How long ago that was on the scheduler's clock, which is fresh during a switch; 0 if unknown. */
INLINE __u64 age_ns(struct task_struct *task, __u64 then_ns)
{
    __u64 clock_ns = bpf_core_field_exists(task->se.cfs_rq) ? task->se.cfs_rq->rq->clock : 0;
    return then_ns && clock_ns > then_ns ? clock_ns - then_ns : 0;
}

/* The scheduler notes when a task became runnable, which spares a probe on every wake-up. */
INLINE __u64 runqueue_delay_ns(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? age_ns(task, task->sched_info.last_queued) : 0;
}

INLINE void reach_cpu(struct process *self, struct task_struct *task, __u64 now_ns, __u64 queued_ns)
{
    struct off_cpu *off_cpu = &self->off_cpu;
    __u64 since_ns = off_cpu->since_ns;
    off_cpu->since_ns = 0;
    barrier();
    if (self->role == ROLE_IO_WORKER || (self->role == ROLE_BACKEND && !self->has_statement_probes))
        start_activity(self, now_ns);
    if (!since_ns || now_ns < since_ns)
        return;

    __u64 off_ns = now_ns - since_ns;
    self->call.off_cpu_ns += off_ns;
    struct process *owner = owner_of(self, task);
    if (!owner || off_cpu->kind == WAIT_IDLE)
        return;

    __u64 asleep_ns = off_ns > queued_ns ? off_ns - queued_ns : 0;
    add_wait(&self->totals, WAIT_FOR_CPU, off_ns - asleep_ns);
    if (off_cpu->kind != WAIT_STALL) {
        add_wait(&self->totals, off_cpu->kind, asleep_ns);
        return;
    }
    add_wait(&owner->totals, WAIT_STALL, asleep_ns);
    struct wake_record record = {HEAD(record, RECORD_WAKE, off_cpu->wake_flags, self->pid, now_ns),
                                 .asleep_ns = asleep_ns, .stall_total_ns = owner->totals.stall_ns,
                                 .read_id = off_cpu->read_id, .owner_pid = off_cpu->owner_pid};
    SEND(self, record);
}

/* Some kernels now and then deliver no event for a switch. The scheduler's own notes stand in. */
SHARED void make_up_for_missed_arrival(struct process *self, struct task_struct *task, __u64 now_ns)
{
    if (bpf_core_field_exists(task->sched_info))
        reach_cpu(self, task, now_ns - age_ns(task, task->sched_info.last_arrival),
                  task->sched_info.run_delay - self->off_cpu.run_delay_ns);
}

SEC("tp_btf/sched_switch")
int BPF_PROG(on_switch, bool preempted, struct task_struct *previous, struct task_struct *next,
             unsigned int previous_state)
{
    struct process *leaving = settled_process_of(previous);
    struct process *arriving = process_of(next);
    if (leaving && leaving->role <= ROLE_BYSTANDER)
        leaving = NULL;
    if (arriving && arriving->role <= ROLE_BYSTANDER)
        arriving = NULL;
    if (!leaving) {
        /* Or the two tests become one OR of pointers, which older verifiers reject. */
        barrier_var(arriving);
        if (!arriving)
            return 0;
    }

    __u64 now_ns = EVENT_TIME(bpf_ktime_get_ns());
    if (leaving && leaving->off_cpu.since_ns)
        make_up_for_missed_arrival(leaving, previous, now_ns);
    if (leaving)
        leave_cpu(leaving, previous, preempted ? TASK_RUNNING : previous_state, now_ns);
    if (arriving)
        reach_cpu(arriving, next, now_ns, EVENT_TIME(runqueue_delay_ns(next)));
    return 0;
}

/* Whoever finishes a read wakes its waiters with SIGURG, and so shows which read they waited for.
 */
SEC("tp_btf/signal_generate")
int BPF_PROG(on_signal, int signal, void *details, struct task_struct *receiver)
{
    struct process *waiter = signal == SIGURG ? process_of(receiver) : NULL;
    if (!waiter)
        return 0;
    struct off_cpu *off_cpu = &waiter->off_cpu;
    if (!off_cpu->since_ns || off_cpu->kind != WAIT_STALL || off_cpu->place < SLEEP_ON_COMPLETION ||
        (off_cpu->owner_pid && off_cpu->owner_pid != ANOTHER_PROCESS))
        return 0;

    const struct process *waker = process_of(bpf_get_current_task_btf());
    if (!waker || waker->role < ROLE_BYSTANDER)
        return 0;
    if (waker->role != ROLE_IO_WORKER) {
        off_cpu->owner_pid = waker->pid;
    } else if (waker->call.owner_pid) {
        off_cpu->owner_pid = waker->call.owner_pid;
        off_cpu->read_id = waker->call.read_id;
    }
    return 0;
}
