/* Turns records into snapshots. It knows no clock, kernel or terminal. */
#pragma once

#include "snapshot.h"

struct finished_read {
    uint64_t submitted_ns;
    uint64_t started_ns; /* later than submitted_ns only if it was queued for a worker */
    uint64_t done_ns;
    uint64_t offset; /* within its file, which is one segment of a relation */
    uint32_t bytes;
    struct relation_id relation;
    uint8_t flags; /* enum read_flag */
    bool stalled;
};

struct finished_stall {
    uint64_t began_ns;
    uint64_t ended_ns;
    uint64_t asleep_ns;
    uint32_t depth;     /* when it began, with the awaited read */
    uint32_t owner_pid; /* 0 for the backend's own read; may be ANOTHER_PROCESS */
};

/*
 * For outputs that need single events. Any function may be NULL. A backend's depth spans come in
 * order and do not overlap; time with nothing in flight has no span.
 */
struct model_listener {
    void (*depth_held)(void *context, struct row *backend, uint64_t from_ns, uint64_t to_ns,
                       uint32_t depth);
    void (*read_finished)(void *context, struct row *backend, const struct finished_read *read);
    void (*stall_finished)(void *context, struct row *backend, const struct finished_stall *stall);
    void (*row_retired)(void *context, struct row *row);
    void *context;
};

/* Narrows a capture as -p and -D narrow the live system. All zeros keeps everything. */
struct model_filter {
    const pid_t *pids;
    size_t pid_count;
    const char *data_directory;
};

struct model;

/* Either argument may be NULL. What the filter points to must outlive the model. */
struct model *model_new(const struct model_filter *filter, const struct model_listener *listener);
void model_free(struct model *model);

/* The record must be whole and its texts terminated; any values are safe. */
void model_apply(struct model *model, const struct record *record);

/* Ends the interval at the latest tick. The last one also ends stalls that are still going on. */
void model_close_interval(struct model *model, bool last);

const struct snapshot *model_snapshot(const struct model *model);

/* Sends the records with which a capture that starts now must begin. */
void model_send_preamble(const struct model *model, const struct record_sink *sink);
