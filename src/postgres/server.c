/* Learns a running server's build, addresses and settings, without connecting to it. */
#include "binary.h"
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define OLDEST_MAJOR_VERSION 15

/* A symbol, and the name that it has in other versions. */
struct symbol_names {
    const char *name;
    const char *other_name;
};

static const struct symbol_names globals[GLOBAL_COUNT] = {
    [GLOBAL_PID] = {"MyProcPid", NULL},
    [GLOBAL_BACKEND_TYPE] = {"MyBackendType", NULL},
    [GLOBAL_ACTIVITY_ENTRY] = {"MyBEEntry", NULL},
    [GLOBAL_WAIT_EVENT] = {"my_wait_event_info", NULL},
    [GLOBAL_BUFFER_USAGE] = {"pgBufferUsage", NULL},
    [GLOBAL_PROC_NUMBER] = {"MyProcNumber", "MyBackendId"},
    [GLOBAL_LEADER_PROC_NUMBER] = {"ParallelLeaderProcNumber", "ParallelLeaderBackendId"},
    [GLOBAL_AIO_BACKEND] = {"pgaio_my_backend", NULL},
    [GLOBAL_ERROR_CONTEXT] = {"error_context_stack", NULL},
    [GLOBAL_EFFECTIVE_IO_CONCURRENCY] = {"effective_io_concurrency", NULL},
    [GLOBAL_MAINTENANCE_IO_CONCURRENCY] = {"maintenance_io_concurrency", NULL},
    [GLOBAL_IO_COMBINE_LIMIT] = {"io_combine_limit", NULL},
};

#define SETTING(field) [offsetof(struct server_settings, field) / sizeof(__s32)]

static const struct symbol_names settings[] = {
    SETTING(io_method) = {"io_method", NULL},
    SETTING(io_direct_flags) = {"io_direct_flags", NULL},
    SETTING(effective_io_concurrency) = {"effective_io_concurrency", NULL},
    SETTING(maintenance_io_concurrency) = {"maintenance_io_concurrency", NULL},
    SETTING(io_combine_limit) = {"io_combine_limit", NULL},
    SETTING(io_max_combine_limit) = {"io_max_combine_limit", NULL},
    SETTING(io_max_concurrency) = {"io_max_concurrency", NULL},
    SETTING(io_workers) = {"io_workers", "io_max_workers"},
    SETTING(shared_buffers) = {"NBuffers", NULL},
    SETTING(max_backends) = {"MaxBackends", NULL},
};

static uint64_t address_of(const struct server *server, const char *name)
{
    uint64_t address = name ? binary_symbol(server->binary, name, NULL) : 0;
    return address ? address + server->load_bias : 0;
}

static uint64_t address_of_either(const struct server *server, struct symbol_names names)
{
    uint64_t address = address_of(server, names.name);
    return address ? address : address_of(server, names.other_name);
}

static __s32 read_int(pid_t pid, uint64_t address)
{
    __s32 value;
    return process_read_memory(pid, address, &value, sizeof(value)) ? value : -1;
}

static uint64_t read_pointer(pid_t pid, uint64_t address)
{
    uint64_t value;
    return process_read_memory(pid, address, &value, sizeof(value)) ? value : 0;
}

/* Where the kernel started the program, less where the file says it starts. */
static bool find_load_bias(struct server *server)
{
    Elf64_auxv_t vector[64];
    ssize_t bytes = process_read_entry(server->pid, "auxv", (char *)vector, sizeof(vector));
    for (ssize_t i = 0; i < bytes / (ssize_t)sizeof(vector[0]); i++) {
        if (vector[i].a_type == AT_ENTRY) {
            server->load_bias = vector[i].a_un.a_val - server->binary->header.e_entry;
            return true;
        }
    }
    return false;
}

static enum postgres_role open_process(struct server *server, pid_t pid)
{
    *server = (struct server){.pid = pid};
    int fd = process_open(pid, "exe", O_RDONLY);
    if (fd < 0)
        return errno == EACCES || errno == EPERM ? POSTGRES_UNREADABLE : NOT_POSTGRES;
    server->binary = binary_open(fd);
    if (!server->binary)
        return NOT_POSTGRES;

    __s32 postmaster_pid;
    if (!find_load_bias(server) || !process_read_memory(pid, address_of(server, "PostmasterPid"),
                                                        &postmaster_pid, sizeof(postmaster_pid)))
        return errno == EACCES || errno == EPERM ? POSTGRES_UNREADABLE : NOT_POSTGRES;

    /* In single-user mode there is no postmaster, and so no cluster to follow. */
    struct process_facts facts;
    if (postmaster_pid == 0 || !process_facts_of(pid, &facts))
        return NOT_POSTGRES;
    return postmaster_pid == facts.inner_pid ? POSTGRES_POSTMASTER : POSTGRES_CHILD;
}

enum postgres_role postgres_role_of(pid_t pid)
{
    struct server server;
    enum postgres_role role = open_process(&server, pid);
    int error = errno;
    server_close(&server);
    errno = error;
    return role;
}

bool server_refresh_settings(struct server *server)
{
    __s32 values[LENGTH_OF(server->setting_addresses)];
    for (size_t i = 0; i < LENGTH_OF(values); i++)
        values[i] = read_int(server->pid, server->setting_addresses[i]);
    struct server_settings now;
    memcpy(&now, values, sizeof(now));
    if (now.shared_buffers <= 0 || now.max_backends <= 0)
        return false;

    /* The server shares its buffers out among the backends and the auxiliary processes. */
    int64_t auxiliary_processes = server->record.major_version >= 18 ? 38 : 6;
    now.pin_limit = (__s32)(now.shared_buffers / (now.max_backends + auxiliary_processes));
    now.block_bytes = (__s32)server->probed.layout.block_bytes;
    bool changed = memcmp(&now, &server->record.settings, sizeof(now)) != 0;
    server->record.settings = now;
    return changed;
}

/* The checkpointer runs from the start of recovery to the end, so it shows that a server is up. */
static pid_t find_checkpointer(const struct server *server)
{
    struct process_list children = process_list_postgres(server->pid);
    pid_t found = 0;
    for (size_t i = 0; i < children.count && !found; i++) {
        char title[256];
        pid_t pid = children.items[i].pid;
        process_read_entry(pid, "cmdline", title, sizeof(title));
        const char *role = strrchr(title, ':');
        if (role && strncmp(role, ": checkpointer", strlen(": checkpointer")) == 0 &&
            read_pointer(pid, server->probed.addresses[GLOBAL_ACTIVITY_ENTRY]))
            found = pid;
    }
    free(children.items);
    return found;
}

/* Entries lie in an array, and their texts in another, track_activity_query_size apart. */
static bool has_expected_activity_entries(const struct server *server, pid_t pid)
{
    uint64_t text_at = read_pointer(pid, server->probed.addresses[GLOBAL_ACTIVITY_ENTRY]) +
                       server->probed.layout.entry_text;
    uint64_t text = read_pointer(pid, text_at);
    __s32 text_bytes = read_int(pid, address_of(server, "pgstat_track_activity_query_size"));
    for (uint64_t entry_bytes = 8; text && entry_bytes <= 2048; entry_bytes += 8) {
        if (read_pointer(pid, text_at - entry_bytes) == text - (uint64_t)text_bytes)
            return true;
    }
    return false;
}

/* The probes check the rest, where the kernel knows the answer. */
static void check_layout(struct server *server, pid_t checkpointer)
{
    struct server_record *record = &server->record;
    const __u64 *addresses = server->probed.addresses;
    __u32 type = (__u32)read_int(checkpointer, addresses[GLOBAL_BACKEND_TYPE]);
    if (type >= MAX_BACKEND_TYPES || strcmp(record->backend_types[type], "checkpointer") != 0)
        memset(record->backend_types, 0, sizeof(record->backend_types));
    if (!has_expected_activity_entries(server, checkpointer))
        record->gaps |= GAP_STATEMENTS;
    if (!addresses[GLOBAL_WAIT_EVENT])
        record->gaps |= GAP_WAIT_EVENTS;

    /* A counter added before the ones that are read would go unnoticed otherwise. */
    static const uint64_t stock_usage_bytes[] = {144, 112, 128};
    uint64_t usage_bytes = 0;
    binary_symbol(server->binary, "pgBufferUsage", &usage_bytes);
    size_t era = MIN((size_t)record->major_version - OLDEST_MAJOR_VERSION, 2);
    if (!usage_bytes ||
        (!(record->head.flags & SERVER_LAYOUT_FROM_DWARF) && usage_bytes != stock_usage_bytes[era]))
        record->gaps |= GAP_BUFFER_COUNTERS;
}

static void find_addresses(struct server *server)
{
    for (size_t i = 0; i < GLOBAL_COUNT; i++)
        server->probed.addresses[i] = address_of_either(server, globals[i]);
    for (size_t i = 0; i < LENGTH_OF(settings); i++)
        server->setting_addresses[i] = address_of_either(server, settings[i]);
}

static void learn_places(struct server *server)
{
    process_read_text(server->pid, address_of(server, "DataDir"), server->record.data_directory,
                      sizeof(server->record.data_directory));
    process_read_text(server->pid, address_of(server, "Unix_socket_directories"),
                      server->socket_directory, sizeof(server->socket_directory));
    server->socket_directory[strcspn(server->socket_directory, ",")] = '\0';
    server->port = read_int(server->pid, address_of(server, "PostPortNumber"));
}

static enum server_state learn_server(struct server *server)
{
    struct server_record *record = &server->record;
    record->head = (struct record)RECORD_HEAD(*record, RECORD_SERVER, 0);
    record->head.pid = (__u32)server->pid;
    binary_identify(server->binary, record);
    if (record->major_version < OLDEST_MAJOR_VERSION)
        return SERVER_UNSUPPORTED;
    find_addresses(server);
    pid_t checkpointer = find_checkpointer(server);
    if (!checkpointer)
        return SERVER_NOT_READY;

    layout_from_table(&server->probed.layout, record);
    if (layout_from_dwarf(server->binary, &server->probed.layout, record))
        record->head.flags |= SERVER_LAYOUT_FROM_DWARF;
    struct usdt_note notes[MAX_SITES_OF_PROBE];
    if (usdt_find(server->binary, "statement__status", notes) > 0)
        record->head.flags |= SERVER_HAS_USDT;
    check_layout(server, checkpointer);
    learn_places(server);
    if (!server_refresh_settings(server))
        return SERVER_NOT_READY;
    server->probed.io_method = record->settings.io_method;
    return SERVER_OPENED;
}

enum server_state server_open(struct server *server, pid_t postmaster_pid)
{
    enum server_state state = open_process(server, postmaster_pid) == POSTGRES_POSTMASTER
                                  ? learn_server(server)
                                  : SERVER_NOT_READY;
    if (state != SERVER_OPENED)
        server_close(server);
    return state;
}

void server_close(struct server *server)
{
    binary_close(server->binary);
    server->binary = NULL;
}

uint64_t server_hand_over_function(const struct server *server)
{
    uint64_t address = binary_symbol(server->binary, "pgaio_worker_submit", NULL);
    if (address)
        return address;

    /* In a stripped binary it is the last function in the method's table, whatever the version. */
    uint64_t table[32], table_bytes = 0;
    uint64_t table_at = binary_symbol(server->binary, "pgaio_worker_ops", &table_bytes);
    if (!table_at || table_bytes > sizeof(table) ||
        !process_read_memory(server->pid, table_at + server->load_bias, table, table_bytes))
        return 0;
    for (size_t i = 0; i < table_bytes / sizeof(table[0]); i++)
        address = table[i] ? table[i] - server->load_bias : address;
    return address;
}
