/* The state behind struct symptoms, and the hooks through which the rest of the model feeds it. */
#pragma once

#include "tally.h"

struct backend;
struct entry;
struct model;
struct read;

/* A read's place among its backend's asynchronous reads. */
struct stream_position {
    uint64_t reads;
    uint64_t blocks;
};

struct stall_shape {
    uint32_t reads_ahead;
    enum stall_kind kind;
    enum ceiling ceiling; /* of a STALL_AT_CEILING */
};

struct read_symptoms {
    struct stream_position before; /* what had been submitted before it */
    uint64_t pause_ns;             /* since the submission before it, if nothing was in flight */
    struct stall_shape stall;      /* once it has been waited for */
    uint32_t blocks;
    uint32_t advice_before; /* fadvise calls since the previous read */
    bool adjacent;          /* it begins where the previous read ended */
    bool in_pool;           /* handed to the I/O workers, and counted there */
    bool in_service;        /* counted among those that storage is working on */
    bool behind_others;     /* the pool had a read for every worker already */
    bool shallow;           /* storage had at most one other read of this backend */
};

struct stream {
    struct stream_position submitted;
    uint64_t submitted_ns;
    uint64_t woke_ns;

    struct stream_position at_stall; /* what had been submitted at the previous stall */
    struct stall_shape stall;        /* and its shape */
    uint32_t equal_stalls;           /* in a row since then, as far ahead and with no hits */
    uint32_t single_block_stalls;    /* in a row, with no read left out */
    const struct entry *statement;   /* of the previous stall; only ever compared */
    bool stall_was_among_hits;
    bool ramping_up;
    uint32_t plateau;        /* reads ahead at a ceiling that no known setting explains, or 0 */
    uint64_t drained_blocks; /* submitted.blocks at the latest drain, or 0 */
    uint64_t paused_blocks;  /* and at the latest pause that may have been one */
    uint64_t pause_period_blocks;
};

/* Reads of 1, 2 to 3, 4 to 7 blocks and so on. */
#define SIZE_CLASSES 8

struct backend_symptoms {
    struct stream stream;
    uint64_t low_depth_ns[SIZE_CLASSES]; /* a read's latency on idle storage, or 0 */
    uint64_t start_offset;               /* of the previous read */
    uint64_t end_offset;
    uint32_t reads_in_service;
    uint32_t advice_in_a_row;
    uint32_t announced_reads; /* and not yet made */

    /* Of an I/O worker. */
    uint64_t sampled_ns;
    uint64_t sampled_busy_ns;
    bool is_busy;
};

/* Reads count only if their owner is watched; busy workers show the load of the others. */
struct worker_pool {
    uint32_t reads;
    uint32_t reads_in_service;
    uint32_t busy_workers;
};

/* Call it before the read joins those in flight. */
void symptoms_submit(struct model *model, struct backend *backend, struct read *read,
                     const struct read_record *record);
void symptoms_start(struct model *model, struct backend *backend, struct read *read);
void symptoms_leave_flight(struct model *model, struct backend *backend, struct read *read);
void symptoms_finish(struct backend *backend, const struct read *read);
/* Call it before the sleep is blamed on the read, which may be NULL. */
void symptoms_wake(struct backend *backend, struct read *read, const struct wake_record *record);
void symptoms_close_stall(struct backend *backend, const struct read *read);
void symptoms_sample_worker(struct model *model, struct backend *worker,
                            const struct sample_record *sample);
void symptoms_forget(struct model *model, struct backend *backend);

void stream_submit(struct backend *backend, struct read *read);
/* For a read call of a stream that looks ahead with fadvise. */
void stream_read_announced(struct backend *backend, const struct read *read);
/* For the first sleep on an asynchronous read. The flags are of enum wake_flag. */
struct stall_shape stream_stall(struct backend *backend, const struct read *read, uint8_t flags);
