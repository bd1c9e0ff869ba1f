/* The loaded BPF programs and their attachments, for the live source and for `check`. */
#pragma once

#include "postgres.h"

/* What the kernel offers, family by family. */
enum hook_family {
    HOOKS_CORE,
    HOOKS_READ_CALLS,
    HOOKS_IO_URING,
    HOOKS_WAKERS,
    HOOKS_BLOCK,
    HOOK_FAMILIES,
};

struct probes;

struct probe_needs {
    bool whole_servers;
    bool plain_processes;
    bool io_uring;
    bool deep;
    bool verbose;
};

/* Loads and attaches in the kernel; no task is watched yet. NULL after naming the obstacle. */
struct probes *probes_open(const struct probe_needs *needs);
void probes_close(struct probes *probes);

bool probes_have(const struct probes *probes, enum hook_family family);

/* False if every system call on the host has to be hooked, for want of tracefs. */
bool probes_hook_single_calls(const struct probes *probes);

/* Adds the probes in the server's binary, and sets the gaps that remain in its record. */
void probes_attach_server(struct probes *probes, struct server *server, bool whole);
void probes_detach_server(struct probes *probes, const struct server *server);

/* The statement probes, in one backend only. Returns whether they are on. */
bool probes_attach_statements(struct probes *probes, const struct server *server, pid_t pid);
