/* Where records come from: the probes, or a capture. */
#pragma once

#include "options.h"
#include "record.h"

enum source_step {
    SOURCE_WAITING, /* no tick yet; call again */
    SOURCE_INTERRUPTED,
    SOURCE_TICKED,
    SOURCE_ENDED,  /* after a tick, with nothing to follow */
    SOURCE_FAILED, /* likewise, and it has said why */
};

struct source {
    /* Sends records, and returns at a tick or soon. A live source ticks once it is tick_due_ns. */
    enum source_step (*advance)(struct source *source, uint64_t tick_due_ns, int wake_fd);
    /* Sends what is still outstanding when the window ends. May be NULL. */
    void (*finish)(struct source *source);
    void (*close)(struct source *source);

    double progress;       /* from 0 to 1, or NAN */
    uint64_t tick_cost_ns; /* of making one more; 0 for a source that cannot */
};

/* These send the records that open a window. They return NULL after saying why. */
struct source *live_source_open(const struct options *options, struct record_sink sink);
struct source *capture_source_open(const char *path, struct record_sink sink);
