/* A server's executable: its symbols, version, build id, USDT notes and DWARF. */
#include "../../src/postgres/binary.h"
#include "fuzz.h"

#define IS_TERMINATED(array) (memchr(array, '\0', sizeof(array)) != NULL)

static void read_layout(struct binary *binary)
{
    struct server_record record = {0};
    struct layout layout;
    binary_identify(binary, &record);
    layout_from_table(&layout, &record);
    layout_from_dwarf(binary, &layout, &record);

    assert(IS_TERMINATED(record.version) && IS_TERMINATED(record.build_id));
    for (size_t i = 0; i < MAX_BACKEND_TYPES; i++)
        assert(IS_TERMINATED(record.backend_types[i]));
    assert(layout.block_bytes > 0);
    assert(layout.entry_text < MAX_STRUCT_BYTES && layout.handle_relfilenode < MAX_STRUCT_BYTES);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct binary *binary = binary_open(file_of(data, bytes));
    if (!binary)
        return 0;
    read_layout(binary);
    binary_entry_offset(binary, binary_symbol(binary, "main", NULL));

    struct usdt_note notes[MAX_SITES_OF_PROBE];
    size_t count = usdt_find(binary, "buffer__read__done", notes);
    for (size_t i = 0; i < count; i++)
        assert(notes[i].file_offset != 0 && notes[i].argument_count <= MAX_USDT_ARGUMENTS);
    binary_close(binary);
    return 0;
}
