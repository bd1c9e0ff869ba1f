/* Any frame is unpacked or refused, and any records come back from packing as they were. */
#include "../../src/capture/columns.h"
#include "fuzz.h"

#include <stdio.h>

static struct columns *columns;
static void *unpacked;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    columns = columns_new();
    unpacked = xalloc(CAPTURE_FRAME_BYTES, 1);
    return 0;
}

static size_t bytes_of_whole_records(const uint8_t *data, size_t bytes)
{
    size_t at = 0;
    for (struct record head; at + sizeof(head) <= bytes; at += head.bytes) {
        memcpy(&head, data + at, sizeof(head));
        if (head.bytes < sizeof(head) || head.bytes > bytes - at || head.bytes % sizeof(uint64_t))
            break;
    }
    return at;
}

static void write_piece(void *stream, const void *piece, size_t bytes)
{
    fwrite(piece, 1, bytes, stream);
}

static void assert_round_trip(const uint8_t *data, size_t bytes)
{
    void *records = memcpy(xalloc(bytes, 1), data, bytes);
    char *frame;
    size_t frame_bytes;
    FILE *stream = open_memstream(&frame, &frame_bytes);
    columns_pack(columns, records, bytes, write_piece, stream);
    fclose(stream);

    assert(columns_are_packed(frame, frame_bytes));
    ssize_t unpacked_bytes = columns_unpack(columns, frame, frame_bytes, unpacked);
    assert(unpacked_bytes == (ssize_t)bytes && memcmp(unpacked, data, bytes) == 0);
    free(frame);
    free(records);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    if (columns_are_packed(data, bytes)) {
        ssize_t unpacked_bytes = columns_unpack(columns, data, bytes, unpacked);
        assert(unpacked_bytes <= (ssize_t)CAPTURE_FRAME_BYTES);
    } else {
        assert_round_trip(data, bytes_of_whole_records(data, MIN(bytes, CAPTURE_FRAME_BYTES)));
    }
    return 0;
}
