/*
 * One window of observation: a source, live or replayed, feeding the model, with the rules for
 * when intervals and the window end. Every command that observes is a loop over session_next().
 */
#pragma once

#include "model.h"
#include "options.h"

struct session;

enum session_event {
    SESSION_INTERVAL,    /* the snapshot has a new interval, perhaps the last and a short one */
    SESSION_INTERRUPTED, /* wake_fd is readable or a signal came; the snapshot is as before */
    SESSION_ENDED,
};

/*
 * Attaches, or opens the capture, and takes over SIGINT, SIGTERM and SIGHUP, which end the window.
 * Returns NULL after saying why. The options must outlive the session; the listener may be NULL.
 */
struct session *session_open(const struct options *options, const struct model_listener *listener);

/*
 * The first call starts the options' COMMAND. wake_fd may be -1. A replay runs as fast as it can
 * and is never interrupted, so whoever plays one at real speed waits between calls.
 */
enum session_event session_next(struct session *session, int wake_fd);

/* Runs the window to its end. */
void session_run(struct session *session);

const struct snapshot *session_snapshot(const struct session *session);

/* Makes the next interval the last. */
void session_stop(struct session *session);

/* Whether one of the signals above has come. */
bool session_signalled(void);

void session_set_interval(struct session *session, uint64_t interval_ns);

/* How much of the capture has been read, from 0 to 1; NAN when live. */
double session_progress(const struct session *session);

/* Both return 0, or -1 after saying why. Start just after a SESSION_INTERVAL. */
int session_start_recording(struct session *session, const char *path);
int session_stop_recording(struct session *session);

/* Detaches and frees. Returns the exit status: 0, 1 after a fault, or COMMAND's failure. */
int session_close(struct session *session);
