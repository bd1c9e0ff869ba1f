/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts records in the ring buffer, and counts those that do not fit. */
#pragma once

#include "state.h"

INLINE void count_loss(void)
{
    __sync_fetch_and_add(&lost_events, 1);
}

/* The reader drains on a timer. It is woken only when the ring fills faster than that. */
INLINE __u64 wakeup_flag(struct process *sender)
{
    const __u32 records_between_looks = 64;
    if (sender && ++sender->records_sent % records_between_looks == 0 &&
        bpf_ringbuf_query(&records, BPF_RB_AVAIL_DATA) > RING_BYTES / 4)
        return BPF_RB_FORCE_WAKEUP;
    return BPF_RB_NO_WAKEUP;
}

INLINE bool send_bytes(struct process *sender, void *record, __u64 bytes)
{
    if (bpf_ringbuf_output(&records, record, bytes, wakeup_flag(sender)) == 0)
        return true;
    count_loss();
    return false;
}

#define SEND(sender, record) send_bytes(sender, &(record), sizeof(record))

#define HEAD(record, record_type, record_flags, charged_pid, at_ns)                                \
    {                                                                                              \
        .bytes = sizeof(record), .type = (record_type), .flags = (record_flags),                   \
        .pid = (charged_pid), .time_ns = EVENT_TIME(at_ns)                                         \
    }

/* Ids are addresses in the kernel or the server, which a capture must not give away. */
INLINE __u64 public_id(__u64 address)
{
    /* Older verifiers allow no XOR on a pointer, but take its negation for a number. */
    asm("%0 = -%0" : "+r"(address));
    return address ^ id_salt;
}

INLINE void send_progress(struct process *sender, __u8 type, __u8 flags, __u32 pid, __u64 read_id,
                          __u64 now_ns)
{
    struct progress_record record = {HEAD(record, type, flags, pid, now_ns), read_id};
    SEND(sender, record);
}

/* After the records are sent, so that a sample never counts a read that is still to come. */
INLINE void count_reads(struct process *owner, __u64 reads, __u64 bytes)
{
    __sync_fetch_and_add(&owner->totals.reads, reads);
    __sync_fetch_and_add(&owner->totals.read_bytes, bytes);
}

INLINE void send_read(struct process *sender, struct process *owner, struct read_record *record)
{
    send_bytes(sender, record, sizeof(*record));
    count_reads(owner, 1, record->bytes);
}
