/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The records that flow from the probes, or from a capture, into the model.
 * They are also the capture format (docs/capture-format.md): only append fields and values.
 */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define STATEMENT_TEXT_BYTES 2048
#define MAX_SERVERS 64
#define MAX_BACKEND_TYPES 32
#define NO_SERVER 0xff

/* The probes round down the times in their records. The noise in those bits is half a capture. */
#define EVENT_TIME(time_ns) ((time_ns) & ~63ULL)

enum record_type {
    RECORD_WINDOW = 1,
    RECORD_SERVER,
    RECORD_TICK,
    RECORD_LOSS,
    RECORD_SAMPLE,
    RECORD_STATEMENT_TEXT,
    RECORD_RELATION_NAME,
    RECORD_READ_ADVISED,
    RECORD_READ_SUBMITTED,
    RECORD_READ_STARTED,
    RECORD_READ_DONE,
    RECORD_SLEEP,
    RECORD_WAKE,
    RECORD_DEVICE_READ,
    RECORD_BUFFER_HIT,
    RECORD_QUICK_READ,
    RECORD_TYPE_END,
};

/* Why figures are missing. Each metric lists the gaps that make it unknown. */
enum gap {
    GAP_NOT_POSTGRES = 1 << 0,
    GAP_BUFFER_COUNTERS = 1 << 1,
    GAP_READ_PROBES = 1 << 2,
    GAP_HANDLE_LAYOUT = 1 << 3,
    GAP_WAIT_EVENTS = 1 << 4,
    GAP_STATEMENTS = 1 << 5,
    GAP_CALLS = 1 << 6,
    GAP_DEVICE_PROBES = 1 << 7,
    GAP_DEVICE_OWNER = 1 << 8,
    GAP_STREAM_PROBES = 1 << 9,
    GAP_HIT_PROBES = 1 << 10,
    GAP_PER_RELATION = 1 << 11,
    GAP_PARALLEL_PROBES = 1 << 12,
    GAP_LINUX_AIO = 1 << 13,
    GAP_LOST_EVENTS = 1 << 14, /* leaves figures partial rather than unknown */
};

struct record {
    __u16 bytes; /* of the whole record, a multiple of 8 */
    __u8 type;
    __u8 flags;    /* their meaning depends on the type */
    __u32 pid;     /* the process charged, as seen from pgiotop's PID namespace */
    __u64 time_ns; /* CLOCK_MONOTONIC */
};

enum window_flag {
    WINDOW_DEEP = 1 << 0,
    WINDOW_LITERALS = 1 << 1,
};

/* Opens every stream of records. */
struct window_record {
    struct record head;
    __u64 unix_time_ns;
    char pgiotop_version[24];
    char kernel_release[72];
    char machine[16];
};

enum io_method {
    IO_METHOD_SYNC,
    IO_METHOD_WORKER,
    IO_METHOD_IO_URING
};

enum server_flag {
    SERVER_STOPPED = 1 << 0,
    SERVER_LAYOUT_FROM_DWARF = 1 << 1,
    SERVER_HAS_USDT = 1 << 2,
    SERVER_WHOLE = 1 << 3,     /* every backend is watched, not only those named with -p */
    SERVER_RESTARTED = 1 << 4, /* attached again after a restart: its first moments were missed */
};

/* A setting that this server's version lacks is -1. */
struct server_settings {
    __s32 io_method;
    __s32 io_direct_flags;
    __s32 effective_io_concurrency;
    __s32 maintenance_io_concurrency;
    __s32 io_combine_limit;
    __s32 io_max_combine_limit;
    __s32 io_max_concurrency;
    __s32 io_workers; /* io_max_workers from version 19 on */
    __s32 shared_buffers;
    __s32 max_backends;
    __s32 pin_limit; /* buffers that one backend may pin */
    __s32 block_bytes;
};

/* Sent again whenever it changes. head.pid is the postmaster. */
struct server_record {
    struct record head;
    __u16 server;
    __u16 major_version;
    __u32 gaps;
    struct server_settings settings;
    char version[24];
    char build_id[48];
    char data_directory[256];
    char backend_types[MAX_BACKEND_TYPES][32];
};

enum tick_flag {
    TICK_LAST = 1 << 0
};

/* Every process that changed has been sampled. Intervals end only at ticks. */
struct tick_record {
    struct record head;
    __u64 own_cpu_ns;    /* pgiotop's process, since the previous tick */
    __u64 probe_cost_ns; /* estimated, since the previous tick */
};

struct loss_record {
    struct record head;
    __u64 events;
};

/* Counted in the kernel since the process came under watch, so they survive lost records. */
struct totals {
    __u64 reads;
    __u64 read_bytes;
    __u64 stall_ns;
    __u64 active_ns;
    __u64 submit_ns;
    __u64 runqueue_ns;
    __u64 write_wait_ns;
    __u64 vacuum_delay_ns;
    __u64 other_wait_ns;
    __u64 blocks_hit;
    __u64 blocks_read;
    __u64 blocks_written;
    __u64 calls;
    __u64 lookahead_sum;
    __u64 lookahead_samples;
    __u64 blocks_unused;
};

/* The settings that a session can change; -1 where unknown. */
struct session_settings {
    __s16 effective_io_concurrency;
    __s16 maintenance_io_concurrency;
    __s16 io_combine_limit;
};

enum sample_flag {
    SAMPLE_NEW_STATEMENT = 1 << 0, /* the totals close the previous statement */
    SAMPLE_ACTIVE = 1 << 1,
    SAMPLE_EXITED = 1 << 2,
    SAMPLE_IO_WORKER = 1 << 3, /* reads and active_ns are what it served and its busy time */
    SAMPLE_BASELINE = 1 << 4,  /* the totals predate the window */
};

struct sample_record {
    struct record head;
    struct totals totals;
    __u64 born_ns;         /* tells apart processes that had the same PID */
    __u64 statement_id;    /* 0 for none */
    __s64 statement_order; /* grows with each statement, so a stale sample can be told */
    __u32 leader_pid;
    __u32 gaps;
    struct session_settings settings;
    __u8 server;
    __u8 backend_type; /* index into the server's backend_types */
};

/* Precedes the first sample that uses the id. */
struct statement_text_record {
    struct record head;
    __u64 statement_id;
    char text[];
};

struct relation_id {
    __u32 database_oid;
    __u32 relfilenode; /* 0 for a file that is no relation */
};

struct relation_name_record {
    struct record head;
    struct relation_id relation;
    __u32 server;
    __u32 unused;
    char database[64];
    char name[264];
};

enum read_flag {
    READ_SYNCHRONOUS = 1 << 0,
    READ_QUEUED = 1 << 1, /* for an I/O worker; a RECORD_READ_STARTED follows */
    READ_DIRECT = 1 << 2,
    READ_TEMPORARY = 1 << 3,
    READ_FROM_OS_CACHE = 1 << 4, /* only when done */
};

/*
 * RECORD_READ_SUBMITTED and RECORD_READ_ADVISED. RECORD_QUICK_READ stands for a submission and a
 * completion between which its task did nothing else.
 */
struct read_record {
    struct record head;
    union {
        __u64 read_id;    /* unique among the process's reads in flight, then reused */
        __u64 latency_ns; /* of a quick read */
    };
    __u64 offset;
    __u32 bytes;
    __u32 file_tag;
    struct relation_id relation;
};

/* RECORD_READ_STARTED, flagged READ_SYNCHRONOUS if the owner does it itself; RECORD_READ_DONE. */
struct progress_record {
    struct record head;
    __u64 read_id;
};

/* The flags of a RECORD_SLEEP, which is a bare head. */
enum sleep_place {
    SLEEP_IN_READ_CALL,
    SLEEP_IN_SUBMISSION, /* io_uring_enter or fadvise had to wait */
    SLEEP_ON_OWN_RING,
    SLEEP_ON_COMPLETION, /* for whoever performs the read */
    SLEEP_ON_OTHERS_READ,
};

enum wake_flag {
    WAKE_STARTING_READ = 1 << 0,  /* it wanted to read a block that was already being read */
    WAKE_AFTER_HITS = 1 << 1,     /* it found blocks in shared buffers since its previous stall */
    WAKE_IN_MAINTENANCE = 1 << 2, /* of VACUUM or ANALYZE */
};

/* The flags are known only for a backend that sleeps outside its own system calls. */
struct wake_record {
    struct record head;
    __u64 asleep_ns;      /* up to the wake-up, without the wait for a CPU */
    __u64 stall_total_ns; /* the process's running total */
    __u64 read_id;        /* the read that was awaited, or 0 if the kernel cannot tell */
    __u32 owner_pid;      /* whose read it was: 0 if unknown, ANOTHER_PROCESS if unnamed */
    __u32 unused;
};

#define ANOTHER_PROCESS 0xffffffffU

enum device_flag {
    DEVICE_MERGED = 1 << 0,     /* rode along in another request */
    DEVICE_OWNER_LOST = 1 << 1, /* left for the device, but could not be followed there */
};

struct device_record {
    struct record head;
    __u64 service_ns;
    __u32 bytes;
    __u32 device; /* major << 20 | minor */
    struct relation_id relation;
};

struct buffer_hit_record {
    struct record head;
    struct relation_id relation;
};

_Static_assert(sizeof(struct record) == 16, "capture format");
_Static_assert(sizeof(struct window_record) == 136, "capture format");
_Static_assert(sizeof(struct server_record) == 1424, "capture format");
_Static_assert(sizeof(struct sample_record) == 184, "capture format");
_Static_assert(sizeof(struct relation_name_record) == 360, "capture format");
_Static_assert(sizeof(struct read_record) == 48, "capture format");
_Static_assert(sizeof(struct wake_record) == 48, "capture format");
_Static_assert(sizeof(struct device_record) == 40, "capture format");

#define RECORD_HEAD(record_struct, record_type, at_ns)                                             \
    {                                                                                              \
        .bytes = sizeof(record_struct), .type = (record_type), .time_ns = (at_ns)                  \
    }

#ifndef __bpf__
/* Where a stage hands its records. The record is valid only during the call. */
struct record_sink {
    void (*accept)(void *context, const struct record *record);
    void *context;
};

static inline void record_send(const struct record_sink *sink, const void *record)
{
    sink->accept(sink->context, record);
}

void record_send_statement_text(const struct record_sink *sink, __u64 statement_id,
                                const char *text);
#endif
