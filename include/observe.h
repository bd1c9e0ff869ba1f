/* The loop that every non-interactive command shares. */
#pragma once

#include "session.h"

#include <stdio.h>

/* Any member may be NULL. What each function writes is flushed as one piece. */
struct writer {
    void (*begin)(void *context, FILE *out);
    void (*interval)(void *context, FILE *out, const struct snapshot *snapshot);
    void (*end)(void *context, FILE *out, const struct snapshot *snapshot);
    const struct model_listener *listener;
    void *context;
};

/* Feeds one window to the writer, and that to the options' output. Returns the exit status. */
int observe(const struct options *options, const struct writer *writer);

/*
 * Like session_next() and session_run(), but they show a long replay's progress on a terminal.
 * The first returns false once the window has ended.
 */
bool observe_next_interval(struct session *session);
void observe_to_end(struct session *session);
