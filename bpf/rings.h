/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Whose ring is whose. The postmaster makes them all, and any backend may wait on any. */
#pragma once

#include "state.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, 32768);
    __type(key, __u64);
    __type(value, __u32);
} ring_owners SEC(".maps");

/* Only its owner submits to a ring. If the map is full, a wait on it merely goes unnamed. */
INLINE void claim_ring(struct process *self, __u64 ring)
{
    if (self->ring == ring)
        return;
    self->ring = ring;
    if (self->server != NO_SERVER)
        bpf_map_update_elem(&ring_owners, &ring, &self->pid, BPF_ANY);
}

/* The PID of the ring's owner, ANOTHER_PROCESS if it has no name, or 0 if it is our own. */
INLINE __u32 other_owner_of_ring(const struct process *self, __u64 ring)
{
    if (ring == self->ring || self->server == NO_SERVER)
        return 0;
    const __u32 *owner_pid = bpf_map_lookup_elem(&ring_owners, &ring);
    if (owner_pid)
        return *owner_pid;
    /* Just after the attach, a backend has not shown its ring yet. */
    return self->ring || !self->adopted ? ANOTHER_PROCESS : 0;
}
