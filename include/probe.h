/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the live source tells the probes. None of it reaches a capture. */
#pragma once

#include "record.h"

#define RING_BYTES (8U << 20)
#define MAX_USDT_SITES 256

/* The probes read a PostgreSQL struct in one piece, so its fields must lie within this. */
#define MAX_STRUCT_BYTES 512

enum global {
    GLOBAL_PID,
    GLOBAL_BACKEND_TYPE,
    GLOBAL_ACTIVITY_ENTRY,
    GLOBAL_WAIT_EVENT,
    GLOBAL_BUFFER_USAGE,
    GLOBAL_PROC_NUMBER,
    GLOBAL_LEADER_PROC_NUMBER,
    GLOBAL_AIO_BACKEND,
    GLOBAL_ERROR_CONTEXT,
    GLOBAL_EFFECTIVE_IO_CONCURRENCY,
    GLOBAL_MAINTENANCE_IO_CONCURRENCY,
    GLOBAL_IO_COMBINE_LIMIT,
    GLOBAL_COUNT,
};

/* Byte offsets and constants of one PostgreSQL build. src/postgres/layout.c fills it in. */
struct layout {
    __u32 block_bytes;

    __u32 entry_change_count; /* PgBackendStatus */
    __u32 entry_started;
    __u32 entry_state;
    __u32 entry_text;
    __u32 entry_command;
    __u32 state_idle;
    __u32 state_running;
    __u32 state_idle_in_transaction;
    __u32 state_idle_in_aborted_transaction;
    __u32 state_disabled;
    __u32 type_wal_sender;

    __u32 usage_hit; /* BufferUsage */
    __u32 usage_read;
    __u32 usage_written;

    __u32 handle_op; /* PgAioHandle */
    __u32 handle_fd;
    __u32 handle_offset;
    __u32 handle_relfilenode;
    __u32 handle_blocks;
    __u32 op_read;
    __u32 error_context_arg;
    __u32 aio_handed_out; /* PgAioBackend */

    __u32 stream_max_ios; /* ReadStream */
    __u32 stream_ios;
    __u32 stream_max_pinned;
    __u32 stream_pinned;

    __u32 wait_data_file_read;
    __u32 wait_buffer_io;
    __u32 wait_vacuum_delay;
    __u32 wait_client_read;
    __u32 wait_aio_completion;
    __u32 wait_ring_execution;
    __u32 wait_ring_submit;
    __u32 wait_ring_lock_tranche;
};

/* For a constant that the build lacks. No value in the server equals it. */
#define ABSENT 0xffffffffU

struct probed_server {
    __u64 addresses[GLOBAL_COUNT]; /* 0 for a global that the build lacks */
    struct layout layout;
    __u32 gaps; /* the probes add to these when a check fails */
    __s32 io_method;
    __u32 whole;       /* every backend is wanted */
    __u32 all_adopted; /* so every read that reaches a worker must have an owner */
};

enum target_kind {
    TARGET_PROCESS = 1,
    TARGET_POSTMASTER,
    TARGET_BACKEND
};

/* A process to take under watch, by its PID. */
struct target {
    __u8 kind;
    __u8 server;
    __u8 has_statement_probes;
    __u8 unused;
};

enum argument_kind {
    ARGUMENT_CONSTANT,
    ARGUMENT_REGISTER,
    ARGUMENT_MEMORY
};

struct usdt_argument {
    __s64 value;          /* the constant, or the displacement */
    __u16 base_register;  /* as an offset in pt_regs */
    __u16 index_register; /* likewise; used if index_scale is not 0 */
    __u8 index_scale;
    __u8 kind;
    __u8 bytes;
    __u8 unused;
};

enum hit_argument {
    HIT_DATABASE,
    HIT_RELFILENODE,
    HIT_BACKEND,
    HIT_FOUND,
    HIT_ARGUMENTS
};

/* The arguments wanted at one site of a USDT probe, chosen by the attachment's cookie. */
struct usdt_site {
    struct usdt_argument arguments[HIT_ARGUMENTS];
};

/* A sample as the kernel sends it. With SAMPLE_NEW_STATEMENT the raw text follows. */
struct raw_sample {
    struct sample_record sample;
    char text[];
};
