/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * What the probes remember, and a map of this folder. One file for each family of probes:
 *
 *   sampler.bpf.c     iterators that take processes under watch and sample them
 *   lifecycle.bpf.c   forks and exits
 *   io_uring.bpf.c    submissions, completions and waits on a ring
 *   read_calls.bpf.c  pread and its kin, in a backend or an I/O worker; fadvise
 *   scheduler.bpf.c   sleeps, and who ends them
 *   block.bpf.c       requests at the device
 *   postgres.bpf.c    USDT probes and uprobes in the server
 *
 * The headers hold what several of them need. A task that is not watched has no task storage, and
 * every probe tests that first.
 */
#pragma once

#include "vmlinux.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

#include "probe.h"

#define SHARED static __attribute__((unused, noinline))
#define INLINE static __always_inline __attribute__((unused))

enum role {
    ROLE_NONE, /* not yet, or no longer, watched */
    ROLE_POSTMASTER,
    ROLE_STARTING,  /* the postmaster's child, before it shows what it is */
    ROLE_BYSTANDER, /* a backend that was not asked for */
    ROLE_IO_WORKER,
    ROLE_RING_THREAD, /* the kernel's helper for a process's ring */
    ROLE_THREAD,      /* of a ROLE_PROCESS */
    ROLE_PROCESS,     /* not PostgreSQL */
    ROLE_BACKEND,
};

enum wait_kind {
    WAIT_IDLE,
    WAIT_FOR_CPU,
    WAIT_STALL,
    WAIT_WRITE,
    WAIT_VACUUM_DELAY,
    WAIT_OTHER
};

struct off_cpu {
    __u64 since_ns; /* 0 while it runs */
    __u64 arrivals; /* the scheduler's own counts when it left */
    __u64 run_delay_ns;
    __u64 read_id;
    __u32 owner_pid;
    __u8 kind;
    __u8 place; /* enum sleep_place */
    __u8 wake_flags;
};

enum call_kind {
    CALL_NONE,
    CALL_UNRELATED,
    CALL_READ,
    CALL_ADVICE,
    CALL_RING_SUBMIT
};

/* The system call in progress. An I/O worker's read_id and owner_pid stay until its next. */
struct call {
    __u64 began_ns;
    __u64 off_cpu_ns;
    __u64 read_id;
    __u64 accounted_bytes; /* the task's own count of bytes sent to a device, at the start */
    __u64 followed_bytes;  /* those that the block probes saw leave */
    __u64 fetched_from;    /* the lowest file offset among them, for a buffered read */
    __u64 end_offset;
    struct relation_id relation;
    __u32 owner_pid;
    __u8 kind;
    __u8 slept;
    __u32 holds_read; /* see calls.h */
    struct read_record held_read;
};

struct file_facts {
    struct file *file;
    __u64 size_bytes;
    struct relation_id relation;
    __u32 name_hash;
    __u8 read_flags;
    __u8 counts; /* its reads are reads in pgiotop's sense */
};

#define FILES_CACHED 8
#define MAX_BATCH 32 /* PGAIO_SUBMIT_BATCH_SIZE */
#define HASH_STEP_BYTES 32
#define QUICK_READS_IN_GROUP 6

/* Too large for the BPF stack. */
struct scratch {
    __u8 fields[MAX_STRUCT_BYTES + sizeof(__u64)];
    struct sample_record sample;
    char text[STATEMENT_TEXT_BYTES + HASH_STEP_BYTES];
};

struct blocks {
    __u64 hit;
    __u64 read;
    __u64 written;
};

struct process {
    __u8 role;
    __u8 server;
    __u8 backend_type;
    __u8 has_statement_probes;
    __u8 adopted;        /* it ran before it was watched */
    __u8 wanted;         /* named with -p */
    __u8 scratch_in_use; /* by a probe that was preempted */
    __u8 wait_checks;
    __u32 pid;
    __u32 records_sent;
    __u64 active_since_ns; /* 0 while idle */
    struct off_cpu off_cpu;
    struct call call;
    struct totals totals;

    __u64 ring;
    __u64 awaited_ring;
    __s64 ring_depth;
    struct file_facts files[FILES_CACHED];

    __u32 leader_pid;
    __s32 proc_number;
    __u64 wait_event_address;
    __u64 entry_address;
    __u64 error_argument_address;
    struct blocks uncounted_blocks; /* from before the watch, or from parallel workers */
    __u8 blocks_frozen;
    __u8 in_parallel_query;
    __u8 is_io_worker; /* known a moment before the role is set */
    __u8 call_is_uncounted;
    __u8 has_boundary;
    __u32 ownerless_reads;
    __s64 statement_order;
    __u64 statement_hash;
    struct totals boundary; /* the totals when it last went idle */

    __u32 switches;
    __u32 traps;
    __u32 sampled_traps;
    __u32 sampled_switches;
    __u64 sampled_reads;
    struct session_settings settings;
    __u16 blocks_being_dropped;
    __u64 bytes_at_stream_reset;
    __u64 hits_at_stall;

    __u32 reader_tid; /* of the first thread that read */
    __u8 has_many_readers;
    __u8 group_size;
    __u32 group_is_locked;
    __u32 batch_size;
    union {
        __u64 batch[MAX_BATCH]; /* the reads last handed to the I/O workers */
        struct read_record group[QUICK_READS_IN_GROUP]; /* under other methods; see quick_reads.h */
    };
    struct scratch scratch;
};

/* Some kernels allocate task storage from size classes that end at a page. */
_Static_assert(sizeof(struct process) <= 3968, "task storage");

struct server_key {
    __u64 id;
    __u64 server;
};

/* A read on its way from a backend to an I/O worker. */
struct handed_read {
    __u64 offset;
    struct relation_id relation;
    __u32 bytes;
    __u32 owner_pid;
    __u8 watched;
    __u8 taken;
};

struct leader {
    __u32 pid;
    __u32 watched;
};

/* Weak, so that both objects may hold the definition and the linker keeps one. */
struct {
    __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __type(key, int);
    __type(value, struct process);
} processes SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, RING_BYTES);
} records SEC(".maps") __weak;

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 131072);
    __type(key, struct server_key);
    __type(value, struct handed_read);
} handed_reads SEC(".maps") __weak;

/* Backends by proc number, which is how a parallel worker names its leader. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, struct server_key);
    __type(value, struct leader);
} leaders SEC(".maps") __weak;

/* Defined in sampler.bpf.c, and set by the live source. */
extern const volatile __u64 id_salt;
extern const volatile __u64 page_bytes;
extern const volatile bool kernel_can_cast;
extern struct probed_server servers[MAX_SERVERS];
extern __u32 process_gaps;
extern __u32 pid_namespace_level;
extern __u64 lost_events;

/* From Linux 6.2 on, a cast lets a plain load stand in for a helper call. */
extern void *bpf_rdonly_cast(const void *pointer, __u32 type_id) __ksym __weak;

#define KERNEL_READ(type, pointer, field)                                                          \
    (kernel_can_cast ? ((type *)bpf_rdonly_cast(pointer, bpf_core_type_id_kernel(type)))->field    \
                     : BPF_CORE_READ((type *)(pointer), field))

INLINE struct process *process_of(struct task_struct *task)
{
    return task->bpf_storage ? bpf_task_storage_get(&processes, task, 0, 0) : NULL;
}

/* The process that a thread's reads are charged to. */
INLINE struct process *owner_of(struct process *self, struct task_struct *task)
{
    bool is_thread = self->role == ROLE_THREAD || self->role == ROLE_RING_THREAD;
    return is_thread ? process_of(task->group_leader) : self;
}

/* How often the task has been given a CPU; 0 if the kernel does not count that. */
INLINE __u64 arrivals_of(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? task->sched_info.pcount : 0;
}

INLINE bool is_measured(const struct process *process)
{
    return process->role >= ROLE_PROCESS;
}

INLINE struct probed_server *server_of(const struct process *process)
{
    __u64 index = process->server;
    barrier_var(index);
    return &servers[index & (MAX_SERVERS - 1)];
}

/* The PID at one level of nested PID namespaces; 0 if the task is outside them. */
INLINE __u32 pid_at_level(struct task_struct *task, __u32 level)
{
    /* Older verifiers allow no variable offset on a pointer that was loaded directly. */
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (level > BPF_CORE_READ(pid, level))
        return 0;
    struct upid *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);
    struct upid *number = (void *)numbers + (__u64)level * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(number, nr);
}
