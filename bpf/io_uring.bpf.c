/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reads through io_uring. The request's address is the read's id. */
#include "calls.h"
#include "files.h"
#include "rings.h"
#include "roles.h"
#include "statements.h"
#include "waits.h"

INLINE bool is_read(__u8 opcode)
{
    return opcode == IORING_OP_READ || opcode == IORING_OP_READV || opcode == IORING_OP_READ_FIXED;
}

/* False if the read does not count. The request has no file yet, only the descriptor. */
INLINE bool describe_request(struct read_record *record, struct process *self,
                             struct task_struct *task, struct io_kiocb *request)
{
    __u64 offset = KERNEL_READ(struct io_rw, request, kiocb.ki_pos);
    __u64 bytes = KERNEL_READ(struct io_rw, request, len);
    if (request->opcode == IORING_OP_READV)
        bytes = sum_vectors(KERNEL_READ(struct io_rw, request, addr), bytes);

    /* Or its load is merged with that of the other tag, and the verifier rejects the mixture. */
    __u32 fd = request->cqe.fd;
    barrier_var(fd);
    if (request->flags & IOSQE_FIXED_FILE) {
        record->offset = offset;
        record->bytes = bytes;
        record->file_tag = fd;
        return true;
    }
    struct file_facts *file = counted_file(self, task, fd);
    if (file)
        place_read(record, file, offset, bytes);
    return file != NULL;
}

INLINE int submit(struct io_kiocb *request)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = settled_process_of(task);
    if (!self || !is_read(request->opcode))
        return 0;
    claim_ring(self, (__u64)request->ctx);
    if (self->role < ROLE_RING_THREAD)
        return 0;

    struct read_record record = {HEAD(record, RECORD_READ_SUBMITTED, 0, self->pid, 0),
                                 .read_id = public_id((__u64)request)};
    if (!describe_request(&record, self, task, request))
        return 0;

    bool opens_batch = self->call.kind != CALL_RING_SUBMIT && self->role != ROLE_RING_THREAD;
    if (opens_batch) {
        check_statement(self, task);
        check_wait_event(self, task, server_of(self)->layout.wait_ring_submit, CHECK_RING_SUBMIT);
    }
    __u64 now_ns = bpf_ktime_get_ns();
    record.head.time_ns = EVENT_TIME(now_ns);
    if (opens_batch)
        begin_call(self, task, CALL_RING_SUBMIT, self->pid, now_ns);
    self->call.relation = record.relation;
    /* In a batch, what is fetched may be another read's. */
    self->call.end_offset = opens_batch ? record.offset + record.bytes : 0;
    release_held_read(self, task);
    if (opens_batch)
        hold_or_send_read(self, task, &record);
    else
        send_open_read(self, task, &record);
    return 0;
}

SEC("tp_btf/io_uring_submit_req")
int BPF_PROG(on_ring_submit, struct io_kiocb *request)
{
    return submit(request);
}

/* The same tracepoint's name before Linux 6.4. */
SEC("tp_btf/io_uring_submit_sqe")
int BPF_PROG(on_ring_submit_sqe, struct io_kiocb *request)
{
    return submit(request);
}

/* A registered file shows only now whether it is read directly. */
INLINE __u8 source_of(void *request, bool waited)
{
    if (KERNEL_READ(struct io_rw, request, kiocb.ki_flags) & IOCB_DIRECT)
        return READ_DIRECT;
    return waited ? 0 : READ_FROM_OS_CACHE;
}

INLINE bool is_storage_read(void *request)
{
    struct file *file = KERNEL_READ(struct io_kiocb, request, file);
    struct inode *inode = KERNEL_READ(struct file, file, f_inode);
    return is_read(KERNEL_READ(struct io_kiocb, request, opcode)) &&
           (KERNEL_READ(struct io_kiocb, request, flags) & IOSQE_FIXED_FILE ||
            is_storage(KERNEL_READ(struct inode, inode, i_mode)));
}

INLINE void complete_open_read(struct process *self, struct process *owner,
                               struct task_struct *task, void *request)
{
    /* A buffered read that misses is retried after its submission, or left to a ring thread. */
    __u64 now_ns = bpf_ktime_get_ns();
    bool waited = self->call.kind != CALL_RING_SUBMIT ||
                  waited_for_device(&self->call, self->call.end_offset);
    if (self->role == ROLE_RING_THREAD) {
        waited = waited_for_device(&self->call, KERNEL_READ(struct io_rw, request, kiocb.ki_pos));
        check_device_bytes(self, task, self->pid, now_ns);
        mark_device_bytes(&self->call, task);
    }
    release_reads(self, task);
    if (owner->ring_depth > 0)
        __sync_fetch_and_add(&owner->ring_depth, -1);
    send_progress(self, RECORD_READ_DONE, source_of(request, waited), self->pid,
                  public_id((__u64)request), now_ns);
}

/* It runs in the submitter or in one of its ring threads, whoever goes on to reap the entry. */
SEC("tp_btf/io_uring_complete")
int BPF_PROG(on_ring_complete, void *ring, void *request)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (!self || !request)
        return 0;

    struct call *call = &self->call;
    if (call->held_read.read_id == public_id((__u64)request) && take_held_read(call)) {
        /* Completions are posted at the end of a batch, so the exit needs no clock reading. */
        end_quick_call(self, task, source_of(request, waited_for_device(call, call->end_offset)),
                       bpf_ktime_get_ns());
        return 0;
    }
    struct process *owner = owner_of(self, task);
    if (owner && is_measured(owner) && is_storage_read(request))
        complete_open_read(self, owner, task, request);
    return 0;
}

/* A ring thread could otherwise report the read's end before the submitter reports its start. */
SEC("tp_btf/io_uring_queue_async_work")
int BPF_PROG(on_ring_hand_off)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (self)
        release_held_read(self, task);
    return 0;
}

/* Fires in place of the completion, and does not say which request it was. */
SEC("tp_btf/io_uring_cqe_overflow")
int BPF_PROG(on_ring_overflow)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    struct process *owner = self ? owner_of(self, task) : NULL;
    if (!owner || !is_measured(owner))
        return 0;
    release_held_read(self, task);
    if (owner->ring_depth > 0) {
        __sync_fetch_and_add(&owner->ring_depth, -1);
        count_loss();
    }
    return 0;
}

SEC("tp_btf/io_uring_cqring_wait")
int BPF_PROG(on_ring_wait, void *ring)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (self) {
        /* One system call can both submit and wait. */
        end_call(self, task);
        self->awaited_ring = (__u64)ring;
    }
    return 0;
}
