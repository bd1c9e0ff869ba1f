/*
 * The model's private state, and a map of its files:
 *
 *   model.c    hands each record to one of the files below, and closes intervals
 *   rows.c     finds, makes and retires the rows, within their limits
 *   samples.c  running totals, statements, and a process's birth and exit
 *   reads.c    reads in flight, depth and latency
 *   files.c    what a backend did to each file before: direction and announcements
 *   stalls.c   sleeps, blamed on reads
 *   symptoms.c the further evidence that findings need: what reads and stalls looked like
 *   stream.c   the state of a read stream, inferred from the order of reads and stalls
 *   preamble.c restates what is known as records, for a capture that starts midway
 *
 * Every io_method arrives here as the same three records: submitted, started and done.
 */
#pragma once

#include "model.h"
#include "symptoms.h"
#include "table.h"

struct row_key {
    uint64_t id;
    uint64_t server;
};

/* A row and its interval that is still open. */
struct entry {
    struct row row;
    struct tally open;
    uint32_t standing_gaps;
    bool touched;        /* in the open interval */
    bool touched_before; /* in the one last closed */
    bool in_table;
    struct row_key key;
    UT_hash_handle hh;
};

enum read_state {
    READ_IS_DONE,
    READ_IS_QUEUED,
    READ_IS_RUNNING
};
enum direction {
    DIRECTION_NONE,
    DIRECTION_FORWARD,
    DIRECTION_BACKWARD
};

/* Kept after it is done, until its id is used again: a stall can outlast its read. */
struct read {
    uint64_t id;
    struct finished_read facts;
    struct finished_stall stall; /* so far, while stall_is_open */
    struct entry *statement;
    struct entry *relation;
    enum read_state state;
    enum direction direction;
    bool announced;
    bool stall_is_open;
    struct read_symptoms symptoms;
    struct read *prev, *next; /* in flight, oldest first */
    UT_hash_handle hh;
};

struct file_history {
    struct entry *relation;
    uint64_t start_offset; /* of the previous read */
    uint64_t end_offset;
    uint32_t file_tag;
};

#define FILES_REMEMBERED 16

struct sleep {
    uint64_t began_ns; /* 0 while awake */
    uint64_t read_id;  /* the likeliest read to be waiting for, or 0 */
    uint32_t depth;
    enum sleep_place place;
};

struct backend {
    struct entry entry;
    struct entry *statement;     /* never NULL: see model.nowhere */
    struct sample_record sample; /* the latest, with totals as far as they have been charged */
    uint64_t first_seen_ns;

    struct read *reads; /* by id */
    struct read *in_flight;
    uint32_t depth;
    uint64_t depth_since_ns;
    uint64_t busy_since_sample_ns; /* time with a read in flight */
    struct entry *async_relation;  /* of the latest asynchronous read; never NULL */

    struct file_history files[FILES_REMEMBERED];
    uint32_t files_seen;
    struct announcement *announcements;

    struct sleep sleep;
    struct backend_symptoms symptoms;
};

struct row_table {
    struct entry *by_key;
    struct entry *latest; /* to be found */
    struct entry *other;
    struct rows *rows;
    enum row_kind kind;
    size_t limit;
};

struct model {
    struct snapshot snapshot;
    struct model_filter filter;
    struct model_listener listener;
    struct server_record *servers[MAX_SERVERS];

    struct entry all;
    struct entry nowhere; /* takes what has no statement or relation, to spare a test each time */
    struct rows processes;
    struct row_table backends, statements, relations, devices;

    struct worker_pool pools[MAX_SERVERS];

    uint64_t tick_ns;
    struct observer_cost open_cost;
};

static inline struct tally *open_tally(struct entry *entry)
{
    entry->touched = true;
    return &entry->open;
}

/* Runs the statement with `tally` set to the open tally of each entry listed after it. */
#define IN_TALLIES(statement, ...)                                                                 \
    do {                                                                                           \
        struct entry *entries_[] = {__VA_ARGS__};                                                  \
        for (size_t i_ = 0; i_ < LENGTH_OF(entries_); i_++) {                                      \
            struct tally *tally = open_tally(entries_[i_]);                                        \
            statement;                                                                             \
        }                                                                                          \
    } while (0)

#define BACKEND_ROWS(backend) &(backend)->entry, (backend)->statement
#define READ_ROWS(backend, read) &(backend)->entry, (read)->statement, (read)->relation

void rows_init(struct model *model);
void rows_free(struct model *model);
struct backend *rows_find_backend(struct model *model, uint32_t pid);
struct backend *rows_add_backend(struct model *model, uint32_t pid, bool listed, bool io_worker);
struct entry *rows_find_statement(struct model *model, uint64_t statement_id);
void rows_add_statement(struct model *model, uint64_t statement_id, const char *text);
struct entry *rows_relation(struct model *model, uint32_t server, struct relation_id relation);
struct entry *rows_device(struct model *model, uint32_t device);
void rows_fold_exited_backends(struct model *model);

void samples_apply(struct model *model, const struct sample_record *sample);

void reads_submit(struct model *model, struct backend *backend, const struct read_record *record);
void reads_start(struct model *model, struct backend *backend,
                 const struct progress_record *record);
void reads_finish(struct model *model, struct backend *backend,
                  const struct progress_record *record);
void reads_submit_and_finish(struct model *model, struct backend *backend,
                             const struct read_record *record);
void reads_advance_depth(struct model *model, struct backend *backend, uint64_t now_ns);
struct read *reads_find(struct backend *backend, uint64_t read_id);
/* Gives up on all that are in flight, and frees what is remembered of reads and files. */
void reads_forget(struct model *model, struct backend *backend);

void files_announce(struct backend *backend, const struct read_record *record);
/* Fills in the read's relation, direction and whether it was announced. */
void files_place_read(struct model *model, struct backend *backend,
                      const struct read_record *record, struct read *read);
void files_forget(struct backend *backend);

void stalls_sleep(struct backend *backend, const struct record *record);
void stalls_wake(struct model *model, struct backend *backend, const struct wake_record *record);
void stalls_close_for_read(struct model *model, struct backend *backend, struct read *read);
void stalls_cut_short(struct model *model, struct backend *backend, uint64_t now_ns);
/* Charges what the kernel's running total has gained. */
void stalls_charge_total(struct backend *backend, uint64_t stall_total_ns);
