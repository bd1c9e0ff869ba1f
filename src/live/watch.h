/* The servers and processes under watch. */
#pragma once

#include "kernel.h"

struct watch;

/* Finds the targets and attaches the probes; nothing is counted yet. NULL after saying why. */
struct watch *watch_open(const struct options *options, const struct record_sink *sink);
void watch_close(struct watch *watch);

struct probes *watch_probes(const struct watch *watch);
const struct server *watch_server(const struct watch *watch, unsigned index);

/* Sends the servers' records and starts the counting. Returns 0, or -1 after saying why. */
int watch_begin(struct watch *watch);

/* Readable when a target has exited. */
int watch_exit_fd(const struct watch *watch);

/* Notes exits, restarts and changed settings. Returns false once there is nothing left to watch. */
bool watch_update(struct watch *watch, uint64_t now_ns);

/* Sends the record of a server whose run-time checks have failed since the last call. */
void watch_send_new_gaps(struct watch *watch);
