/*
 * The inside of the probes, and a map of this folder:
 *
 *   live.c       the source: drains the ring buffer and makes ticks
 *   watch.c      which servers and processes are watched, as they come and go
 *   texts.c      takes the literals out of statements before anything else sees them
 *   names.c      --names
 *   kernel.c     loads the programs and attaches the tracepoints
 *   syscalls.c   the tracepoints of single system calls
 *   uprobes.c    the probes in a server's binary
 *   links.c      holds the attachments and lets go of them
 *   obstacles.c  says why the kernel refused
 */
#pragma once

#include "probes.h"

#ifdef __clang_analyzer__
/* It would take libbpf's own declaration, in a system header, for one that frees nothing. */
#include <bpf/libbpf.h>
#define bpf_object__destroy_skeleton(skeleton) free(skeleton)
#endif
#include <probes.skel.h>

struct attachment {
    struct bpf_link *link;
    unsigned server; /* NO_SERVER for those in the kernel */
};

struct probes {
    struct probes_bpf *bpf;
    struct attachment *attachments;
    size_t attachment_count;
    bool attached[HOOK_FAMILIES];
    bool single_entries; /* of system calls, each with its own tracepoint */
    bool single_exits;
    bool deep;
    unsigned usdt_sites_used;
    struct bpf_link *adopt_iterator;
    struct bpf_link *sample_iterator;
};

/* Returns whether there is a link; libbpf gives NULL for a failed attach. */
bool links_keep(struct probes *probes, struct bpf_link *link, unsigned server);
void links_release(struct probes *probes, unsigned server);
void links_release_all(struct probes *probes);

/* A descriptor for tracefs's events/syscalls, or -1. */
int syscalls_open_events(void);
bool syscalls_attach(struct probes *probes, int events_fd, bool plain_processes);

/* Returns 0, or -1 after naming one that is plain before anything is tried. */
int obstacles_check(void);
void obstacles_explain(const char *failed_step, int error);

/* Runs an iterator over all tasks. Returns 0, or -1 with errno set. */
int kernel_iterate(struct bpf_link *iterator);

/* Events that the kernel kept from a program because that was already running on the CPU. */
uint64_t kernel_missed_events(const struct probes *probes);

/* The gaps that missing hooks leave for a process that uses this io_method. */
uint32_t kernel_gaps(const struct probes *probes, int io_method);
