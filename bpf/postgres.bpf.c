/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* USDT probes and uprobes in the server. Each hit is a trap, so few are on by default. */
#include "files.h"
#include "roles.h"
#include "statements.h"

struct usdt_site usdt_sites[MAX_USDT_SITES] = {};

INLINE __u64 read_register(struct pt_regs *registers, __u16 offset)
{
    __u64 value = 0;
    bpf_probe_read_kernel(&value, sizeof(value), (char *)registers + offset);
    return value;
}

/* Zero-extended. */
SHARED __u64 usdt_argument(struct pt_regs *registers, __u32 which)
{
    __u64 site = bpf_get_attach_cookie(registers) & (MAX_USDT_SITES - 1);
    const struct usdt_argument *argument = &usdt_sites[site].arguments[which % HIT_ARGUMENTS];
    __u64 value = argument->value;
    if (argument->kind != ARGUMENT_CONSTANT)
        value += read_register(registers, argument->base_register);
    if (argument->index_scale)
        value += argument->index_scale * read_register(registers, argument->index_register);
    if (argument->kind == ARGUMENT_MEMORY) {
        __u64 address = value;
        value = 0;
        bpf_probe_read_user(&value, ((argument->bytes - 1) & 7) + 1, (void *)address);
    }
    __u32 spare_bits = (64 - argument->bytes * 8) & 63;
    return value << spare_bits >> spare_bits;
}

INLINE struct process *trapped(struct process *self)
{
    if (self)
        self->traps++;
    return self;
}

INLINE struct process *watched_backend(struct task_struct *task)
{
    struct process *self = trapped(settled_process_of(task));
    return self && self->role == ROLE_BACKEND ? self : NULL;
}

/* statement__status: the text at a simple query and at Parse, Bind and Execute; NULL when idle. */
SEC("uprobe")
int on_statement_status(struct pt_regs *registers)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = trapped(process_of(task));
    if (!self || self->role != ROLE_BACKEND || !self->has_statement_probes)
        return 0;

    __u64 text = usdt_argument(registers, 0);
    self->call_is_uncounted = text != 0;
    if (!text) {
        stop_activity(self, bpf_ktime_get_ns());
        return 0;
    }
    start_activity(self, bpf_ktime_get_ns());
    struct scratch *scratch = take_scratch(self);
    if (scratch) {
        announce_statement(self, task, scratch, read_text(task, scratch, text),
                           ++self->statement_order);
        return_scratch(self);
    }
    return 0;
}

/* query__start and query__execute__start. They nest, so only the first for a text is a call. */
SEC("uprobe")
int on_statement_run(struct pt_regs *registers)
{
    struct process *self = trapped(process_of(bpf_get_current_task_btf()));
    if (self && self->call_is_uncounted) {
        self->call_is_uncounted = false;
        self->totals.calls++;
    }
    return 0;
}

struct batch {
    struct process *self;
    __u64 now_ns;
};

/* Whatever the handle says must agree with the descriptor's file before it is believed. */
static long hand_over_step(__u32 at, struct batch *batch)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = batch->self;
    struct scratch *scratch = &self->scratch;
    struct probed_server *server = server_of(self);
    const struct layout *layout = &server->layout;
    struct server_key key = {self->batch[at & (MAX_BATCH - 1)], self->server};
    if (!read_struct(task, scratch, key.id, LARGER(layout->handle_blocks, layout->handle_offset)) ||
        FIELD(__u8, scratch, layout->handle_op) != layout->op_read)
        return 0;

    struct file_facts *file = counted_file(self, task, FIELD(__u32, scratch, layout->handle_fd));
    if (!file || file->relation.relfilenode != FIELD(__u32, scratch, layout->handle_relfilenode)) {
        server->gaps |= GAP_HANDLE_LAYOUT;
        return 1;
    }
    struct read_record record = {
        HEAD(record, RECORD_READ_SUBMITTED, READ_QUEUED, self->pid, batch->now_ns),
        .read_id = public_id(key.id)};
    place_read(&record, file, FIELD(__u64, scratch, layout->handle_offset),
               (__u64)FIELD(__u32, scratch, layout->handle_blocks) * layout->block_bytes);

    struct handed_read read = {
        record.offset, record.relation, record.bytes, self->pid, self->role == ROLE_BACKEND, false};
    struct handed_read *earlier = bpf_map_lookup_elem(&handed_reads, &key);
    if (earlier)
        *earlier = read;
    else if (bpf_map_update_elem(&handed_reads, &key, &read, BPF_ANY))
        count_loss();
    if (read.watched)
        send_read(self, self, &record);
    return 0;
}

/* The worker method's submit function. A bystander's reads are noted too, to name their owner. */
SEC("uprobe")
int BPF_KPROBE(on_hand_over, __u16 count, __u64 handles)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = trapped(settled_process_of(task));
    if (!self || (self->role != ROLE_BACKEND && self->role != ROLE_BYSTANDER))
        return 0;

    __u64 size = count;
    barrier_var(size);
    if (size > MAX_BATCH || !read_memory(task, self->batch, size * sizeof(__u64), handles)) {
        server_of(self)->gaps |= GAP_HANDLE_LAYOUT;
        return 0;
    }
    self->batch_size = size;
    check_statement(self, task);
    if (take_scratch(self)) {
        struct batch batch = {self, bpf_ktime_get_ns()};
        bpf_loop(size, hand_over_step, &batch, 0);
        return_scratch(self);
    }
    return 0;
}

enum parallel_step {
    PARALLEL_START,
    PARALLEL_END,
    PARALLEL_ABSORB
};

INLINE int follow_parallel_query(enum parallel_step step, __u64 workers_usage)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = watched_backend(task);
    struct scratch *scratch = self ? take_scratch(self) : NULL;
    if (!scratch)
        return 0;

    struct blocks absorbed;
    if (step == PARALLEL_START && self->blocks_frozen) {
        read_own_blocks(self, task, scratch, &self->uncounted_blocks);
        barrier();
        self->in_parallel_query = true;
    } else if (step == PARALLEL_END) {
        refresh_blocks(self, task, scratch);
        self->blocks_frozen = true;
        self->in_parallel_query = false;
    } else if (step == PARALLEL_ABSORB &&
               read_blocks(self, task, scratch, workers_usage, &absorbed)) {
        self->uncounted_blocks.hit += absorbed.hit;
        self->uncounted_blocks.read += absorbed.read;
        self->uncounted_blocks.written += absorbed.written;
    }
    return_scratch(self);
    return 0;
}

SEC("uprobe")
int BPF_KPROBE(on_parallel_start)
{
    return follow_parallel_query(PARALLEL_START, 0);
}

SEC("uprobe")
int BPF_KPROBE(on_parallel_end)
{
    return follow_parallel_query(PARALLEL_END, 0);
}

SEC("uprobe")
int BPF_KPROBE(on_parallel_absorb, __u64 workers_usage)
{
    return follow_parallel_query(PARALLEL_ABSORB, workers_usage);
}

/* --deep: buffer__read__done. Only hits are taken from it, as misses end in other processes. */
SEC("uprobe")
int on_buffer_done(struct pt_regs *registers)
{
    struct process *self = watched_backend(bpf_get_current_task_btf());
    const __u32 shared_buffers = 0xffffffff; /* INVALID_PROC_NUMBER */
    if (!self || (self->blocks_frozen && !self->in_parallel_query) ||
        !usdt_argument(registers, HIT_FOUND) ||
        usdt_argument(registers, HIT_BACKEND) != shared_buffers)
        return 0;
    struct buffer_hit_record record = {
        HEAD(record, RECORD_BUFFER_HIT, 0, self->pid, 0),
        {usdt_argument(registers, HIT_DATABASE), usdt_argument(registers, HIT_RELFILENODE)}};
    SEND(self, record);
    return 0;
}

/* The stream's pinned buffers; 0 if its fields contradict each other. */
INLINE __u16 pinned_by(struct process *self, struct task_struct *task, __u64 stream)
{
    struct probed_server *server = server_of(self);
    const struct layout *layout = &server->layout;
    struct scratch *scratch = take_scratch(self);
    if (!scratch)
        return 0;
    read_struct(task, scratch, stream, LARGER(layout->stream_pinned, layout->stream_max_pinned));
    __u16 pinned = FIELD(__u16, scratch, layout->stream_pinned);
    __u16 ios = FIELD(__u16, scratch, layout->stream_ios);
    __u16 max_ios = FIELD(__u16, scratch, layout->stream_max_ios);
    __u16 max_pinned = FIELD(__u16, scratch, layout->stream_max_pinned);
    return_scratch(self);
    if (max_ios > 0 && ios <= max_ios && ios <= pinned && max_pinned > 0 && pinned <= max_pinned)
        return pinned;
    server->gaps |= GAP_STREAM_PROBES;
    return 0;
}

/* --deep: read_stream_next_buffer */
SEC("uprobe")
int BPF_KPROBE(on_stream_next, __u64 stream)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = watched_backend(task);
    if (!self)
        return 0;
    if (self->blocks_being_dropped > 0) {
        self->blocks_being_dropped--;
        return 0;
    }
    __u16 pinned = pinned_by(self, task, stream);
    self->totals.lookahead_sum += pinned;
    self->totals.lookahead_samples += pinned > 0;
    return 0;
}

/* --deep: read_stream_reset, and read_stream_end, into which it may have been inlined. */
SEC("uprobe")
int BPF_KPROBE(on_stream_reset, __u64 stream)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = watched_backend(task);
    if (!self)
        return 0;

    /* Pins on blocks that were found in the cache are no waste. */
    __u64 pinned = pinned_by(self, task, stream);
    release_quick_reads(self, task);
    __u64 blocks_read = (self->totals.read_bytes - self->bytes_at_stream_reset) /
                        server_of(self)->layout.block_bytes;
    self->totals.blocks_unused += pinned < blocks_read ? pinned : blocks_read;
    self->bytes_at_stream_reset = self->totals.read_bytes;
    self->blocks_being_dropped = pinned;
    return 0;
}
