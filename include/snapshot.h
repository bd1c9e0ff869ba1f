/* What the model knows at the end of an interval. Every text in it may be hostile. */
#pragma once

#include "tally.h"

/* Past these limits the rest is folded into one row with is_other set. */
#define MAX_BACKEND_ROWS 20000
#define MAX_STATEMENT_ROWS 10000
#define MAX_RELATION_ROWS 20000
#define MAX_DEVICE_ROWS 1024

enum row_kind {
    ROW_TOTAL,
    ROW_BACKEND,
    ROW_STATEMENT,
    ROW_RELATION,
    ROW_DEVICE
};

/* A row stays at its address until the listener's row_retired() is called for it. */
struct row {
    struct tally interval; /* the last one closed */
    struct tally total;    /* the window up to the end of that interval */
    enum row_kind kind;
    bool is_other;
    uint64_t last_active_ns;            /* end of the last interval with activity, or 0 */
    const struct server_record *server; /* of a backend or relation; else NULL */
    void *attachment;                   /* for the listener's own use */

    /* ROW_BACKEND */
    uint32_t pid;
    uint32_t leader_pid; /* 0 unless it is a parallel worker */
    const char *backend_type;
    struct row *statement; /* running or latest; NULL if none is known */
    struct session_settings settings;
    bool is_io_worker;
    bool running;
    bool exited;

    /* ROW_STATEMENT */
    char *query;

    /* ROW_RELATION; the names are NULL unless --names found them */
    struct relation_id relation;
    char *database;
    char *name;

    /* ROW_DEVICE, which has only the device counters */
    uint32_t device_major;
    uint32_t device_minor;
};

/* In order of appearance. Includes rows with no activity: see tally_is_active(). */
struct rows {
    struct row **items;
    size_t count;
};

/* What pgiotop cost and missed over a span of time. */
struct observer_cost {
    uint64_t lost_events;
    uint64_t own_cpu_ns;
    uint64_t probe_cost_ns; /* estimated */
};

struct snapshot {
    struct window_record window; /* window.head.time_ns is when it opened */
    uint64_t now_ns;             /* the end of the last interval */
    uint64_t interval_ns;        /* its length */
    struct observer_cost interval_cost;
    struct observer_cost total_cost;
    const struct server_record *servers[MAX_SERVERS];
    size_t server_count;
    struct row *all;      /* the sum of the backends */
    struct rows backends; /* with a server's I/O workers only if the whole server is watched */
    struct rows workers;  /* I/O workers */
    struct rows statements;
    struct rows relations;
    struct rows devices;
};

static inline uint64_t snapshot_window_ns(const struct snapshot *snapshot)
{
    return snapshot->now_ns - snapshot->window.head.time_ns;
}

/* Turns a record's time into nanoseconds since 1970. */
static inline uint64_t snapshot_unix_time_ns(const struct snapshot *snapshot, uint64_t time_ns)
{
    return snapshot->window.unix_time_ns + (time_ns - snapshot->window.head.time_ns);
}

/* The server of the tally's latest read; NULL if it has none. */
const struct server_record *snapshot_server_of(const struct snapshot *snapshot,
                                               const struct tally *tally);

/* "sync" also for versions before 18, which have no such setting. */
const char *io_method_name(const struct server_record *server);

/* Whether debug_io_direct includes relation data. */
static inline bool uses_direct_io(const struct server_record *server)
{
    return server->settings.io_direct_flags > 0 && server->settings.io_direct_flags & 1;
}
