/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Reads at the device. Only when a bio is queued is its owner the current task, so it is tagged
 * there and found again in the request that completes it, however it was merged or requeued.
 */
#include "calls.h"

#define MAX_BIOS_IN_REQUEST 4096

struct tagged_bio {
    __u64 queued_ns;
    __u64 end_sector; /* which stays the same as the bio advances, and so tells a stale tag */
    struct relation_id relation;
    __u32 owner_pid;
    __u32 device;
    __u32 bytes; /* still to complete */
};

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 16384);
    __type(key, __u64);
    __type(value, struct tagged_bio);
} tagged_bios SEC(".maps");

/* While it is 0, completions need no lookup. */
__s64 bios_tagged = 0;

INLINE __u64 end_sector_of(struct bio *bio)
{
    return KERNEL_READ(struct bio, bio, bi_iter.bi_sector) +
           (KERNEL_READ(struct bio, bio, bi_iter.bi_size) >> SECTOR_SHIFT);
}

INLINE void send_device_read(const struct tagged_bio *tag, __u8 flags, __u32 bytes, __u64 done_ns)
{
    struct device_record record = {HEAD(record, RECORD_DEVICE_READ, flags, tag->owner_pid, done_ns),
                                   done_ns - tag->queued_ns, bytes, tag->device, tag->relation};
    SEND(NULL, record);
}

INLINE void untag(__u64 key)
{
    if (bpf_map_delete_elem(&tagged_bios, &key) == 0)
        __sync_fetch_and_add(&bios_tagged, -1);
}

/*
 * Some kernels now and then deliver no event for a completion. That shows when the bio's address
 * is used again, and only the time that it took is lost.
 */
SHARED void settle_stale_tag(__u64 key)
{
    const struct tagged_bio *tag = bpf_map_lookup_elem(&tagged_bios, &key);
    if (tag)
        send_device_read(tag, 0, tag->bytes, tag->queued_ns);
    untag(key);
}

INLINE void tag_bio(struct bio *bio, struct tagged_bio *tag)
{
    __u64 key = (__u64)bio;
    tag->end_sector = end_sector_of(bio);
    tag->bytes = KERNEL_READ(struct bio, bio, bi_iter.bi_size);
    if (bpf_map_update_elem(&tagged_bios, &key, tag, BPF_NOEXIST) != 0) {
        settle_stale_tag(key);
        if (bpf_map_update_elem(&tagged_bios, &key, tag, BPF_NOEXIST) != 0) {
            count_loss();
            return;
        }
    }
    __sync_fetch_and_add(&bios_tagged, 1);
}

/* 0 unless the task is reading for a watched process. */
INLINE __u32 owner_of_bio(struct process *self, struct task_struct *task)
{
    if (self->call.kind != CALL_NONE)
        return self->call.kind == CALL_UNRELATED ? 0 : self->call.owner_pid;
    /* Ring threads, and the retries that interrupt a submitter, read outside any call. */
    const struct process *owner = owner_of(self, task);
    return owner && is_measured(owner) && owner->ring_depth > 0 ? owner->pid : 0;
}

/* The page cache marks all its reads as readahead, also those that it is asked for. */
INLINE bool fills_page_cache(const struct bio *bio)
{
    return bio->bi_opf >> bpf_core_enum_value(enum req_flag_bits, __REQ_RAHEAD) & 1;
}

SEC("tp_btf/block_bio_queue")
int BPF_PROG(on_bio_queued, struct bio *bio)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct process *self = process_of(task);
    if (!self || (bio->bi_opf & REQ_OP_MASK) != REQ_OP_READ)
        return 0;

    /* A device-mapper or md layer queues a clone for the disk below, and that one is followed. */
    struct gendisk *disk = bio->bi_bdev->bd_disk;
    struct tagged_bio tag = {.owner_pid = owner_of_bio(self, task)};
    if (!tag.owner_pid || !disk->queue->mq_ops)
        return 0;

    release_held_read(self, task);
    tag.queued_ns = EVENT_TIME(bpf_ktime_get_ns());
    tag.relation = self->call.relation;
    tag.device = disk->major << MINORBITS | disk->first_minor;
    self->call.followed_bytes += bio->bi_iter.bi_size;
    if (fills_page_cache(bio)) {
        __u64 offset = KERNEL_READ(struct folio, bio->bi_io_vec->bv_page, index) * page_bytes;
        if (offset < self->call.fetched_from)
            self->call.fetched_from = offset;
    }
    tag_bio(bio, &tag);
    return 0;
}

/* The front of a bio that is too large goes on as a new one, chained to the rest. */
SEC("tp_btf/block_split")
int BPF_PROG(on_bio_split, struct bio *front)
{
    __u64 key = (__u64)front->bi_private;
    struct tagged_bio *rest = bios_tagged ? bpf_map_lookup_elem(&tagged_bios, &key) : NULL;
    if (rest && rest->end_sector == end_sector_of((struct bio *)key)) {
        struct tagged_bio tag = *rest;
        tag_bio(front, &tag);
        rest->bytes -= tag.bytes;
    }
    return 0;
}

/* Fires only for a bio that ends without a request, as when io_uring's finds the queue full. */
SEC("tp_btf/block_bio_complete")
int BPF_PROG(on_bio_refused, void *queue, struct bio *bio)
{
    if (bios_tagged && bio->bi_status)
        untag((__u64)bio);
    return 0;
}

struct completion {
    __u64 bio;
    __u64 now_ns;
    __u32 bytes_left;
};

static long complete_bio_step(__u32 at, struct completion *completion)
{
    __u64 key = completion->bio;
    struct bio *bio = (struct bio *)key;
    __u32 bio_bytes = KERNEL_READ(struct bio, bio, bi_iter.bi_size);
    bool whole = bio_bytes <= completion->bytes_left;
    __u32 bytes = whole ? bio_bytes : completion->bytes_left;

    struct tagged_bio *tag = bpf_map_lookup_elem(&tagged_bios, &key);
    if (tag && tag->end_sector == end_sector_of(bio)) {
        if (!completion->now_ns)
            completion->now_ns = EVENT_TIME(bpf_ktime_get_ns());
        send_device_read(tag, at ? DEVICE_MERGED : 0, bytes, completion->now_ns);
        tag->bytes -= bytes;
        if (whole)
            untag(key);
    } else if (tag) {
        settle_stale_tag(key);
    }

    completion->bytes_left -= bytes;
    completion->bio = (__u64)KERNEL_READ(struct bio, bio, bi_next);
    return !completion->bio || !completion->bytes_left;
}

SEC("tp_btf/block_rq_complete")
int BPF_PROG(on_request_done, struct request *request, int error, unsigned int bytes)
{
    if (!bios_tagged || (request->cmd_flags & REQ_OP_MASK) != REQ_OP_READ || !request->bio)
        return 0;
    struct completion completion = {.bio = (__u64)request->bio, .bytes_left = bytes};
    bpf_loop(MAX_BIOS_IN_REQUEST, complete_bio_step, &completion, 0);
    return 0;
}
