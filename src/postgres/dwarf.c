/* The layout of a patched build, from the few compilation units that define it. */
#include "binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <string.h>

#define MAX_DEBUG_BYTES (UINT64_C(512) << 20)

/* A member's offset, or with no struct an enumerator's value. */
struct wanted {
    size_t layout_at;
    const char *struct_name;
    const char *name; /* a member's is a path with dots */
    unsigned since_major;
};

#define WANT(field, ...)                                                                           \
    {                                                                                              \
        offsetof(struct layout, field), __VA_ARGS__                                                \
    }

static const struct wanted wanted[] = {
    WANT(entry_change_count, "PgBackendStatus", "st_changecount", 15),
    WANT(entry_started, "PgBackendStatus", "st_activity_start_timestamp", 15),
    WANT(entry_state, "PgBackendStatus", "st_state", 15),
    WANT(entry_text, "PgBackendStatus", "st_activity_raw", 15),
    WANT(entry_command, "PgBackendStatus", "st_progress_command", 15),
    WANT(state_idle, NULL, "STATE_IDLE", 15),
    WANT(state_running, NULL, "STATE_RUNNING", 15),
    WANT(state_idle_in_transaction, NULL, "STATE_IDLEINTRANSACTION", 15),
    WANT(state_idle_in_aborted_transaction, NULL, "STATE_IDLEINTRANSACTION_ABORTED", 15),
    WANT(state_disabled, NULL, "STATE_DISABLED", 15),
    WANT(type_wal_sender, NULL, "B_WAL_SENDER", 15),
    WANT(usage_hit, "BufferUsage", "shared_blks_hit", 15),
    WANT(usage_read, "BufferUsage", "shared_blks_read", 15),
    WANT(usage_written, "BufferUsage", "shared_blks_written", 15),
    WANT(handle_op, "PgAioHandle", "op", 18),
    WANT(handle_fd, "PgAioHandle", "op_data.read.fd", 18),
    WANT(handle_offset, "PgAioHandle", "op_data.read.offset", 18),
    WANT(handle_relfilenode, "PgAioHandle", "target_data.smgr.rlocator.relNumber", 18),
    WANT(handle_blocks, "PgAioHandle", "target_data.smgr.nblocks", 18),
    WANT(op_read, NULL, "PGAIO_OP_READV", 18),
    WANT(error_context_arg, "ErrorContextCallback", "arg", 18),
    WANT(aio_handed_out, "PgAioBackend", "handed_out_io", 18),
    WANT(stream_max_ios, "ReadStream", "max_ios", 18),
    WANT(stream_ios, "ReadStream", "ios_in_progress", 18),
    WANT(stream_max_pinned, "ReadStream", "max_pinned_buffers", 18),
    WANT(stream_pinned, "ReadStream", "pinned_buffers", 18),
    WANT(wait_data_file_read, NULL, "WAIT_EVENT_DATA_FILE_READ", 15),
    WANT(wait_buffer_io, NULL, "WAIT_EVENT_BUFFER_IO", 15),
    WANT(wait_vacuum_delay, NULL, "WAIT_EVENT_VACUUM_DELAY", 15),
    WANT(wait_client_read, NULL, "WAIT_EVENT_CLIENT_READ", 15),
    WANT(wait_aio_completion, NULL, "WAIT_EVENT_AIO_IO_COMPLETION", 18),
    WANT(wait_ring_execution, NULL, "WAIT_EVENT_AIO_IO_URING_EXECUTION", 18),
    WANT(wait_ring_submit, NULL, "WAIT_EVENT_AIO_IO_URING_SUBMIT", 18),
    WANT(wait_ring_lock_tranche, NULL, "LWTRANCHE_AIO_URING_COMPLETION", 18),
};

static const char *const units[] = {
    "aio.c",           "backend_status.c", "bufmgr.c",     "lwlock.c",
    "method_worker.c", "read_stream.c",    "wait_event.c",
};

struct search {
    struct layout layout;
    struct server_record record;
    bool found[LENGTH_OF(wanted)];
};

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (int end_ = dwarf_child(parent, child); end_ == 0; end_ = dwarf_siblingof(child, child))

static bool number_of(Dwarf_Die *die, unsigned attribute, Dwarf_Word *number)
{
    Dwarf_Attribute found;
    return dwarf_formudata(dwarf_attr(die, attribute, &found), number) == 0;
}

static bool type_of(Dwarf_Die *die, Dwarf_Die *type)
{
    Dwarf_Attribute found;
    return dwarf_formref_die(dwarf_attr(die, DW_AT_type, &found), type) &&
           dwarf_peel_type(type, type) == 0;
}

static bool find_member(Dwarf_Die *type, const char *name, size_t length, Dwarf_Die *member)
{
    FOR_EACH_CHILD (member, type) {
        const char *found = dwarf_diename(member);
        if (found && strncmp(found, name, length) == 0 && found[length] == '\0')
            return true;
    }
    return false;
}

static bool offset_of(Dwarf_Die type, const char *path, Dwarf_Word *offset)
{
    for (*offset = 0;; path++) {
        size_t length = strcspn(path, ".");
        Dwarf_Die member;
        Dwarf_Word step = 0; /* a union's members have none */
        if (!find_member(&type, path, length, &member) || !type_of(&member, &type))
            return false;
        number_of(&member, DW_AT_data_member_location, &step);
        *offset += step;
        path += length;
        if (*path == '\0')
            return *offset < MAX_STRUCT_BYTES;
    }
}

static void settle(struct search *search, size_t index, Dwarf_Word value)
{
    __u32 narrow = (__u32)value;
    memcpy((char *)&search->layout + wanted[index].layout_at, &narrow, sizeof(narrow));
    search->found[index] = true;
}

static void visit_struct(struct search *search, Dwarf_Die *type, const char *name)
{
    Dwarf_Word offset;
    for (size_t i = 0; i < LENGTH_OF(wanted); i++) {
        if (wanted[i].struct_name && strcmp(wanted[i].struct_name, name) == 0 &&
            offset_of(*type, wanted[i].name, &offset))
            settle(search, i, offset);
    }
}

static void visit_enum(struct search *search, Dwarf_Die *type, const char *type_name)
{
    Dwarf_Die enumerator;
    FOR_EACH_CHILD (&enumerator, type) {
        const char *name = dwarf_diename(&enumerator);
        Dwarf_Word value;
        if (!name || !number_of(&enumerator, DW_AT_const_value, &value))
            continue;
        if (strcmp(type_name, "BackendType") == 0)
            name_backend_type(&search->record, value, name);
        for (size_t i = 0; i < LENGTH_OF(wanted); i++) {
            if (!wanted[i].struct_name && strcmp(wanted[i].name, name) == 0)
                settle(search, i, value);
        }
    }
}

static void visit_unit(struct search *search, Dwarf_Die *unit)
{
    Dwarf_Die die, type;
    Dwarf_Word bytes;
    FOR_EACH_CHILD (&die, unit) {
        const char *name = dwarf_diename(&die);
        name = name ? name : "";
        if (dwarf_tag(&die) == DW_TAG_structure_type)
            visit_struct(search, &die, name);
        else if (dwarf_tag(&die) == DW_TAG_enumeration_type)
            visit_enum(search, &die, name);
        else if (strstr(name, "AlignedBlock") && type_of(&die, &type) &&
                 number_of(&type, DW_AT_byte_size, &bytes) && bytes >= 1024 && bytes <= 32768)
            search->layout.block_bytes = (__u32)bytes;
    }
}

static bool is_wanted_unit(Dwarf_Die *unit)
{
    const char *path = dwarf_diename(unit);
    for (size_t i = 0; path && i < LENGTH_OF(units); i++) {
        if (strcmp(basename(path), units[i]) == 0)
            return true;
    }
    return false;
}

/* libdw loads and inflates every debug section at once, and would open files that they name. */
static bool has_manageable_dwarf(struct binary *binary)
{
    uint64_t bytes = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        GElf_Shdr header;
        GElf_Chdr compression;
        if (!gelf_getshdr(section, &header) || header.sh_size > MAX_DEBUG_BYTES)
            return false;
        const char *name = elf_strptr(binary->elf, binary->header.e_shstrndx, header.sh_name);
        if (!name || strstr(name, "zdebug") || strstr(name, "debugaltlink") ||
            strstr(name, "debug_sup"))
            return false;
        if (header.sh_flags & SHF_COMPRESSED && gelf_getchdr(section, &compression))
            bytes += MIN(compression.ch_size, MAX_DEBUG_BYTES);
        bytes += header.sh_size;
    }
    return bytes <= MAX_DEBUG_BYTES;
}

/* libdw hands out a name without checking that it ends within its section. The data is a copy. */
static void terminate_names(struct binary *binary)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        GElf_Shdr header;
        const char *name = gelf_getshdr(section, &header)
                               ? elf_strptr(binary->elf, binary->header.e_shstrndx, header.sh_name)
                               : NULL;
        if (!name || strstr(name, "offsets") ||
            !(strstr(name, "_str") || strstr(name, "_info") || strstr(name, "_types")))
            continue;
        Elf_Data *data = elf_getdata(section, NULL);
        if (data && data->d_buf && data->d_size > 0)
            ((char *)data->d_buf)[data->d_size - 1] = '\0';
    }
}

bool layout_from_dwarf(struct binary *binary, struct layout *layout, struct server_record *record)
{
    Dwarf *dwarf =
        has_manageable_dwarf(binary) ? dwarf_begin_elf(binary->elf, DWARF_C_READ, NULL) : NULL;
    if (!dwarf)
        return false;
    terminate_names(binary);

    struct search search = {.layout = *layout, .record = *record};
    memset(search.record.backend_types, 0, sizeof(search.record.backend_types));
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        if (is_wanted_unit(&unit))
            visit_unit(&search, &unit);
    }
    dwarf_end(dwarf);

    /* What a patch has renamed keeps its stock value, for the checks at run time to judge. */
    bool complete = true, any = false;
    for (size_t i = 0; i < LENGTH_OF(wanted); i++) {
        complete &= search.found[i] || record->major_version < wanted[i].since_major;
        any |= search.found[i];
    }
    if (any) {
        *layout = search.layout;
        *record = search.record;
    }
    return complete;
}
