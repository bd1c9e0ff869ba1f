/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* System calls that read or announce reads. A backend's index scans never use anything else. */
#include "calls.h"
#include "files.h"
#include "roles.h"
#include "statements.h"
#include "waits.h"

struct arguments {
    __u64 fd;
    __u64 buffer; /* fadvise: the offset */
    __u64 length;
    __u64 offset; /* fadvise: the advice */
};

/* More than the workers' queue can hold from before the attach. */
#define MOST_OWNERLESS_READS 256

INLINE __u64 bytes_asked(long number, const struct arguments *arguments)
{
    bool vectored = number != NR_PREAD && number != NR_READ;
    return vectored ? sum_vectors(arguments->buffer, arguments->length) : arguments->length;
}

INLINE void begin_handed_read(struct process *self, struct task_struct *task,
                              struct handed_read *read, __u64 handle, __u8 flags)
{
    read->taken = true;
    self->call.read_id = public_id(handle);
    self->call.owner_pid = read->owner_pid;
    if (!read->watched)
        return;
    __u64 now_ns = bpf_ktime_get_ns();
    begin_call(self, task, CALL_READ, read->owner_pid, now_ns);
    self->call.relation = read->relation;
    self->call.end_offset = read->offset + read->bytes;
    send_progress(self, RECORD_READ_STARTED, flags, read->owner_pid, self->call.read_id, now_ns);
}

/* A worker keeps the handle that it serves as the argument of its error callback. */
INLINE void enter_worker_read(struct process *self, struct task_struct *task, long number,
                              const struct arguments *arguments)
{
    struct probed_server *server = server_of(self);
    self->totals.reads++;
    self->call.owner_pid = 0;
    if (!self->error_argument_address)
        self->error_argument_address = read_u64(task, server->addresses[GLOBAL_ERROR_CONTEXT]) +
                                       server->layout.error_context_arg;

    struct server_key key = {read_u64(task, self->error_argument_address), self->server};
    struct handed_read *read = bpf_map_lookup_elem(&handed_reads, &key);
    if (!read || read->taken) {
        if (++self->ownerless_reads > MOST_OWNERLESS_READS && server->all_adopted)
            server->gaps |= GAP_HANDLE_LAYOUT;
        return;
    }
    self->ownerless_reads = 0;
    /* The backend wrote the vectors, on a shared page that this worker may never have touched. */
    __u64 bytes = bytes_asked(number, arguments);
    if (read->offset != arguments->offset || (bytes && read->bytes != bytes))
        server->gaps |= GAP_HANDLE_LAYOUT;
    begin_handed_read(self, task, read, key.id, 0);
}

struct overflow_search {
    struct process *self;
    __u64 offset;
    __u32 relfilenode;
    __u64 found_handle;
};

static long search_batch_step(__u32 at, struct overflow_search *search)
{
    struct process *self = search->self;
    struct server_key key = {self->batch[at & (MAX_BATCH - 1)], self->server};
    const struct handed_read *read = bpf_map_lookup_elem(&handed_reads, &key);
    if (!read || read->taken || read->offset != search->offset ||
        read->relation.relfilenode != search->relfilenode)
        return 0;
    search->found_handle = key.id;
    return 1;
}

/* What does not fit into the workers' queue, the backend reads itself right after handing over. */
INLINE bool enter_overflow_read(struct process *self, struct task_struct *task,
                                const struct read_record *record)
{
    struct overflow_search search = {self, record->offset, record->relation.relfilenode, 0};
    bpf_loop(self->batch_size, search_batch_step, &search, 0);
    struct server_key key = {search.found_handle, self->server};
    struct handed_read *read = bpf_map_lookup_elem(&handed_reads, &key);
    if (read)
        begin_handed_read(self, task, read, key.id, READ_SYNCHRONOUS);
    else
        self->batch_size = 0;
    return read != NULL;
}

INLINE void enter_own_call(struct process *self, struct task_struct *task, long number,
                           const struct arguments *arguments)
{
    struct process *owner = owner_of(self, task);
    if (!owner || !is_measured(owner))
        return;
    bool advises = number == NR_FADVISE;
    bool positioned = number != NR_READ && number != NR_READV;
    if ((advises && arguments->offset != POSIX_FADV_WILLNEED) ||
        (!positioned && self->role == ROLE_BACKEND))
        return;
    struct file_facts *file = counted_file(self, task, arguments->fd);
    if (!file) {
        self->call.kind = CALL_UNRELATED;
        return;
    }

    struct read_record record = {
        HEAD(record, RECORD_READ_SUBMITTED, READ_SYNCHRONOUS, self->pid, 0),
        .read_id = public_id(task->pid)};
    __u64 offset = advises ? arguments->buffer : positioned ? arguments->offset : AT_FILE_POSITION;
    place_read(&record, file, offset, advises ? arguments->length : bytes_asked(number, arguments));
    if (self->batch_size && !advises && enter_overflow_read(self, task, &record))
        return;

    check_statement(self, task);
    __u64 now_ns = bpf_ktime_get_ns();
    record.head.time_ns = EVENT_TIME(now_ns);
    begin_call(self, task, advises ? CALL_ADVICE : CALL_READ, self->pid, now_ns);
    self->call.relation = record.relation;
    self->call.end_offset = record.offset + record.bytes;
    self->call.read_id = record.read_id;
    if (advises) {
        record.head.type = RECORD_READ_ADVISED;
        release_quick_reads(self, task);
        SEND(self, record);
    } else {
        hold_or_send_read(self, task, &record);
    }
}

INLINE int enter_read(long number, const struct arguments *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = settled_process_of(task);
    if (!self)
        return 0;

    if (self->role != ROLE_IO_WORKER)
        enter_own_call(self, task, number, arguments);
    else if (number == NR_PREAD || number == NR_PREADV)
        enter_worker_read(self, task, number, arguments);
    if (self->call.kind == CALL_READ)
        check_wait_event(self, task, server_of(self)->layout.wait_data_file_read, CHECK_READ_CALL);
    return 0;
}

/* On older kernels the exit tracepoint fires only when the process's memory is gone. */
INLINE int enter_exit(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (self)
        refresh_blocks(self, task, &self->scratch);
    return 0;
}

INLINE int leave_call(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (self) {
        self->awaited_ring = 0;
        end_call(self, task);
    }
    return 0;
}

/* Each system call has tracepoints of its own, which cost all other calls the least. */

SEC("tracepoint")
int on_enter_positioned(struct syscall_entry *entry)
{
    struct arguments arguments = {entry->args[0], entry->args[1], entry->args[2], entry->args[3]};
    return enter_read(entry->number, &arguments);
}

SEC("tracepoint")
int on_enter_sequential(struct syscall_entry *entry)
{
    struct arguments arguments = {entry->args[0], entry->args[1], entry->args[2], 0};
    return enter_read(entry->number == NR_READ ? NR_READ : NR_READV, &arguments);
}

SEC("tracepoint")
int on_enter_exit(void *entry)
{
    return enter_exit();
}

SEC("tracepoint")
int on_leave(void *entry)
{
    return leave_call();
}

/* These two see every call, and need no tracefs. src/live/kernel.c chooses. */

SEC("tp_btf/sys_enter")
int BPF_PROG(on_enter_any, struct pt_regs *registers, long number)
{
    if (number == NR_EXIT_GROUP)
        return enter_exit();
    if (number != NR_PREAD && number != NR_PREADV && number != NR_PREADV2 && number != NR_FADVISE &&
        number != NR_READ && number != NR_READV)
        return 0;
    struct arguments arguments = {SYSCALL_ARGS(registers)};
    return enter_read(number, &arguments);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_leave_any)
{
    return leave_call();
}
