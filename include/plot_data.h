/* What the plots need of a window's single events, in memory that does not grow with it. */
#pragma once

#include "model.h"

#define PLOT_SLOTS 880 /* even, and at most one for each pixel of a plot */
#define CLOSE_UP_SPANS 240
#define MAX_POSITIONS 6000
#define NAMED_RELATIONS 4

struct slot {
    uint64_t depth_area_ns; /* summed over backends, like stall_ns */
    uint64_t stall_ns;
    uint32_t depth_max; /* of any one backend */
};

struct span {
    uint64_t from_ns;
    uint64_t to_ns;
    uint32_t depth;
};

/* Consecutive events of one backend, since slots average away what happens between two reads. */
struct close_up {
    uint32_t pid;
    int concurrency_limit; /* -1 if unknown */
    struct span depths[CLOSE_UP_SPANS];
    struct span stalls[CLOSE_UP_SPANS];
    size_t depth_count;
    size_t stall_count;
};

struct position {
    uint64_t time_ns;
    uint64_t block;
    uint64_t lot; /* drawn at random; decides which reads stay in the sample */
    struct relation_id relation;
};

struct plot_data {
    const char *name; /* NULL unless it is one of two */
    struct model_listener listener;
    uint64_t window_start_ns;

    /* Slots begin at the first event, and double in length whenever they run out. */
    uint64_t first_ns;
    unsigned slot_shift;
    size_t slot_count;
    struct slot slots[PLOT_SLOTS];

    uint64_t span_count;
    struct close_up taking;
    struct close_up close_up;

    uint64_t read_count;
    uint64_t largest_lot;
    size_t position_count;
    struct position positions[MAX_POSITIONS];

    size_t relation_count;
    struct relation_id relations[NAMED_RELATIONS];
    char *relation_labels[NAMED_RELATIONS]; /* inert */
};

struct plot_data *plot_data_new(const char *name);

/* Takes what it needs from the last snapshot, so that it can outlive the session. */
void plot_data_finish(struct plot_data *data, const struct snapshot *snapshot);
void plot_data_free(struct plot_data *data);
