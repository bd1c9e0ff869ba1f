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

    if (request->flags & IOSQE_FIXED_FILE) {
        record->offset = offset;
        record->bytes = bytes;
        record->file_tag = request->cqe.fd;
        return true;
    }
    struct file_facts *file = counted_file(self, task, request->cqe.fd);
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
    struct process *owner = owner_of(self, task);
    if (!owner || !is_measured(owner))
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
    __sync_fetch_and_add(&owner->ring_depth, 1);
    release_held_read(self, task);
    if (opens_batch)
        hold_or_send_read(self, owner, &record);
    else
        send_read(self, owner, &record);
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

/* It runs in the submitter or in one of its ring threads, whoever goes on to reap the entry. */
SEC("tp_btf/io_uring_complete")
int BPF_PROG(on_ring_complete, void *ring, void *request)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    struct process *owner = self ? owner_of(self, task) : NULL;
    if (!owner || !is_measured(owner) || !request ||
        !is_read(KERNEL_READ(struct io_kiocb, request, opcode)))
        return 0;
    struct file *file = KERNEL_READ(struct io_kiocb, request, file);
    struct inode *inode = KERNEL_READ(struct file, file, f_inode);
    bool fixed = KERNEL_READ(struct io_kiocb, request, flags) & IOSQE_FIXED_FILE;
    if (!fixed && !is_storage(KERNEL_READ(struct inode, inode, i_mode)))
        return 0;

    /* A buffered read that misses is retried after its submission, or left to a ring thread. */
    __u64 now_ns = bpf_ktime_get_ns();
    int kiocb_flags = KERNEL_READ(struct io_rw, request, kiocb.ki_flags);
    bool waited = self->call.kind != CALL_RING_SUBMIT ||
                  waited_for_device(&self->call, self->call.end_offset);
    if (self->role == ROLE_RING_THREAD) {
        waited = waited_for_device(&self->call, KERNEL_READ(struct io_rw, request, kiocb.ki_pos));
        check_device_bytes(self, task, self->pid, now_ns);
        mark_device_bytes(&self->call, task);
    }
    __u8 flags = kiocb_flags & IOCB_DIRECT ? READ_DIRECT : waited ? 0 : READ_FROM_OS_CACHE;
    if (owner->ring_depth > 0)
        __sync_fetch_and_add(&owner->ring_depth, -1);
    __u64 read_id = public_id((__u64)request);
    bool ends_call = self->call.holds_read && self->call.held_read.read_id == read_id;
    finish_read(self, owner, self->pid, read_id, flags, now_ns);
    /* Completions are posted at the end of a batch, so the exit needs no clock reading. */
    if (ends_call)
        end_call_at(self, owner, task, now_ns);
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
    if (owner && is_measured(owner) && owner->ring_depth > 0) {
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
