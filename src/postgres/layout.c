/* The layouts of stock builds on 64-bit machines. A later major version starts from the newest. */
#include "binary.h"

#include <ctype.h>
#include <string.h>

#define WAIT_IO(number) (0x0a000000U + (number))
#define WAIT_TIMEOUT(number) (0x09000000U + (number))

static const struct layout common_layout = {
    .block_bytes = 8192,
    .entry_change_count = 0,
    .entry_started = 32,
    .entry_state = 232,
    .entry_text = 248,
    .entry_command = 256,
    .usage_hit = 0,
    .usage_read = 8,
    .usage_written = 24,
    .handle_op = 2,
    .handle_fd = 104,
    .handle_offset = 112,
    .handle_relfilenode = 128,
    .handle_blocks = 136,
    .op_read = 1,
    .error_context_arg = 16,
    .aio_handed_out = 32,
    .stream_max_ios = 0,
    .stream_ios = 4,
    .stream_max_pinned = 8,
    .stream_pinned = 12,
    .wait_buffer_io = 0x08000008,
    .wait_client_read = 0x06000000,
    .wait_aio_completion = WAIT_IO(0),
    .wait_ring_execution = WAIT_IO(1),
    .wait_ring_submit = WAIT_IO(2),
};

#define TYPES_SINCE_18                                                                             \
    "INVALID BACKEND DEAD_END_BACKEND AUTOVAC_LAUNCHER AUTOVAC_WORKER BG_WORKER WAL_SENDER "       \
    "SLOTSYNC_WORKER STANDALONE_BACKEND ARCHIVER BG_WRITER CHECKPOINTER IO_WORKER STARTUP "        \
    "WAL_RECEIVER WAL_SUMMARIZER WAL_WRITER"

static const struct version {
    unsigned major;
    __u32 state_idle;
    __u32 wait_data_file_read;
    __u32 wait_vacuum_delay;
    __u32 wait_ring_lock_tranche;
    const char *backend_types;
} versions[] = {
    {15, 1, WAIT_IO(0x11), WAIT_TIMEOUT(6), ABSENT,
     "INVALID AUTOVAC_LAUNCHER AUTOVAC_WORKER BACKEND BG_WORKER BG_WRITER CHECKPOINTER STARTUP "
     "WAL_RECEIVER WAL_SENDER WAL_WRITER ARCHIVER"},
    {16, 1, WAIT_IO(0x11), WAIT_TIMEOUT(7), ABSENT,
     "INVALID ARCHIVER AUTOVAC_LAUNCHER AUTOVAC_WORKER BACKEND BG_WORKER BG_WRITER CHECKPOINTER "
     "LOGGER STANDALONE_BACKEND STARTUP WAL_RECEIVER WAL_SENDER WAL_WRITER"},
    {17, 1, WAIT_IO(0x11), WAIT_TIMEOUT(7), ABSENT,
     "INVALID BACKEND AUTOVAC_LAUNCHER AUTOVAC_WORKER BG_WORKER WAL_SENDER SLOTSYNC_WORKER "
     "STANDALONE_BACKEND ARCHIVER BG_WRITER CHECKPOINTER STARTUP WAL_RECEIVER WAL_SUMMARIZER "
     "WAL_WRITER"},
    {18, 2, WAIT_IO(0x15), WAIT_TIMEOUT(7), 94, TYPES_SINCE_18},
    {19, 2, WAIT_IO(0x17), WAIT_TIMEOUT(8), 98, TYPES_SINCE_18},
};

/* All others read as their enumerator does, in lower case. */
static const struct {
    const char *enumerator;
    const char *name;
} irregular_names[] = {
    {"INVALID", ""},
    {"BACKEND", "client backend"},
    {"DEAD_END_BACKEND", "dead-end client backend"},
    {"AUTOVAC_LAUNCHER", "autovacuum launcher"},
    {"AUTOVAC_WORKER", "autovacuum worker"},
    {"BG_WORKER", "background worker"},
    {"BG_WRITER", "background writer"},
    {"WAL_SENDER", "walsender"},
    {"WAL_RECEIVER", "walreceiver"},
    {"WAL_SUMMARIZER", "walsummarizer"},
    {"WAL_WRITER", "walwriter"},
};

void name_backend_type(struct server_record *record, uint64_t type, const char *enumerator)
{
    if (type >= MAX_BACKEND_TYPES)
        return;
    enumerator += strncmp(enumerator, "B_", 2) == 0 ? 2 : 0;
    for (size_t i = 0; i < LENGTH_OF(irregular_names); i++) {
        if (strcmp(enumerator, irregular_names[i].enumerator) == 0)
            enumerator = irregular_names[i].name;
    }
    COPY_TEXT(record->backend_types[type], enumerator);
    for (char *at = record->backend_types[type]; *at; at++)
        *at = (char)(*at == '_' ? ' ' : tolower((unsigned char)*at));
}

void layout_from_table(struct layout *layout, struct server_record *record)
{
    const struct version *version = versions;
    while (version + 1 < versions + LENGTH_OF(versions) && version->major < record->major_version)
        version++;

    *layout = common_layout;
    layout->state_idle = version->state_idle;
    layout->state_running = version->state_idle + 1;
    layout->state_idle_in_transaction = version->state_idle + 2;
    layout->state_idle_in_aborted_transaction = version->state_idle + 4;
    layout->state_disabled = version->state_idle + 5;
    layout->wait_data_file_read = version->wait_data_file_read;
    layout->wait_vacuum_delay = version->wait_vacuum_delay;
    layout->wait_ring_lock_tranche = version->wait_ring_lock_tranche;
    if (version->major < 18)
        layout->wait_aio_completion = layout->wait_ring_execution = layout->wait_ring_submit =
            ABSENT;

    char *types = xstrdup(version->backend_types);
    char *rest = types;
    for (__u32 type = 0; rest; type++) {
        const char *enumerator = strsep(&rest, " ");
        name_backend_type(record, type, enumerator);
        if (strcmp(enumerator, "WAL_SENDER") == 0)
            layout->type_wal_sender = type;
    }
    free(types);
}
