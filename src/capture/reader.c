/* Replays a capture. A frame is used only once its checksum has passed. */
#include "columns.h"
#include "source.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#define MAX_WINDOW_LOG 23

/* A window longer than this is a forgery, and would overflow the model's sums. */
#define MAX_WINDOW_NS (UINT64_C(3650) * 86400 * NS_PER_SECOND)

struct reader {
    struct source source;
    struct record_sink sink;
    const char *path;
    FILE *stream;
    uint64_t file_bytes; /* 0 if unknown */
    uint64_t bytes_taken;
    struct columns *columns;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer input;
    char input_bytes[1 << 17];
    uint64_t start_ns;
    uint64_t latest_ns;
    size_t records_at;
    size_t records_end;
    char *records; /* one of these two */
    uint64_t frame[MAX_PACKED_BYTES / sizeof(uint64_t) + 1];
    uint64_t unpacked[CAPTURE_FRAME_BYTES / sizeof(uint64_t)];
};

enum outcome {
    GOT_ONE,
    CUT_SHORT,
    DAMAGED
};

static const size_t least_bytes[RECORD_TYPE_END] = {
    [RECORD_WINDOW] = sizeof(struct window_record),
    [RECORD_SERVER] = sizeof(struct server_record),
    [RECORD_TICK] = sizeof(struct tick_record),
    [RECORD_LOSS] = sizeof(struct loss_record),
    [RECORD_SAMPLE] = sizeof(struct sample_record),
    [RECORD_STATEMENT_TEXT] = sizeof(struct statement_text_record) + 1,
    [RECORD_RELATION_NAME] = sizeof(struct relation_name_record),
    [RECORD_READ_ADVISED] = sizeof(struct read_record),
    [RECORD_READ_SUBMITTED] = sizeof(struct read_record),
    [RECORD_QUICK_READ] = sizeof(struct read_record),
    [RECORD_READ_STARTED] = sizeof(struct progress_record),
    [RECORD_READ_DONE] = sizeof(struct progress_record),
    [RECORD_WAKE] = sizeof(struct wake_record),
    [RECORD_DEVICE_READ] = sizeof(struct device_record),
    [RECORD_BUFFER_HIT] = sizeof(struct buffer_hit_record),
};

static enum outcome read_frame(struct reader *reader)
{
    ZSTD_outBuffer output = {reader->frame, sizeof(reader->frame), 0};
    for (size_t wanted = 1; wanted != 0;) {
        if (reader->input.pos == reader->input.size) {
            size_t got = fread(reader->input_bytes, 1, sizeof(reader->input_bytes), reader->stream);
            if (got == 0)
                return ferror(reader->stream) && errno != EINTR ? DAMAGED : CUT_SHORT;
            reader->input = (ZSTD_inBuffer){reader->input_bytes, got, 0};
        }
        size_t before = reader->input.pos;
        wanted = ZSTD_decompressStream(reader->decompressor, &output, &reader->input);
        reader->bytes_taken += reader->input.pos - before;
        if (ZSTD_isError(wanted) || output.pos > MAX_PACKED_BYTES)
            return DAMAGED;
    }
    bool packed = columns_are_packed(reader->frame, output.pos);
    ssize_t bytes =
        packed ? columns_unpack(reader->columns, reader->frame, output.pos, reader->unpacked)
               : (ssize_t)output.pos;
    if (bytes < 0 || bytes > CAPTURE_FRAME_BYTES)
        return DAMAGED;
    reader->records = (char *)(packed ? reader->unpacked : reader->frame);
    reader->records_at = 0;
    reader->records_end = (size_t)bytes;
    if (reader->file_bytes)
        reader->source.progress = fmin((double)reader->bytes_taken / (double)reader->file_bytes, 1);
    return GOT_ONE;
}

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static void terminate_texts(struct record *record)
{
    if (record->type == RECORD_WINDOW) {
        struct window_record *window = (struct window_record *)record;
        TERMINATE(window->pgiotop_version);
        TERMINATE(window->kernel_release);
        TERMINATE(window->machine);
    } else if (record->type == RECORD_SERVER) {
        struct server_record *server = (struct server_record *)record;
        TERMINATE(server->version);
        TERMINATE(server->build_id);
        TERMINATE(server->data_directory);
        for (size_t i = 0; i < MAX_BACKEND_TYPES; i++)
            TERMINATE(server->backend_types[i]);
    } else if (record->type == RECORD_RELATION_NAME) {
        TERMINATE(((struct relation_name_record *)record)->database);
        TERMINATE(((struct relation_name_record *)record)->name);
    } else if (record->type == RECORD_STATEMENT_TEXT) {
        size_t most_bytes = sizeof(struct statement_text_record) + STATEMENT_TEXT_BYTES;
        ((char *)record)[MIN(record->bytes, most_bytes) - 1] = '\0';
    }
}

static enum outcome next_record(struct reader *reader, struct record **next)
{
    while (reader->records_at == reader->records_end) {
        enum outcome outcome = read_frame(reader);
        if (outcome != GOT_ONE)
            return outcome;
    }
    struct record *record = (struct record *)(reader->records + reader->records_at);
    size_t left_bytes = reader->records_end - reader->records_at;
    if (left_bytes < sizeof(*record) || record->bytes < sizeof(*record) ||
        record->bytes > left_bytes || record->bytes % sizeof(uint64_t) != 0 ||
        (record->type < RECORD_TYPE_END && record->bytes < least_bytes[record->type]))
        return DAMAGED;
    terminate_texts(record);
    reader->records_at += record->bytes;
    *next = record;
    return GOT_ONE;
}

static enum source_step end_early(struct reader *reader, enum outcome outcome)
{
    struct tick_record tick = {.head = RECORD_HEAD(tick, RECORD_TICK, reader->latest_ns)};
    record_send(&reader->sink, &tick);
    double seconds = (double)(reader->latest_ns - reader->start_ns) / NS_PER_SECOND;
    if (outcome == CUT_SHORT) {
        remark("%s was not finished; it holds the first %.1f s", reader->path, seconds);
        return SOURCE_ENDED;
    }
    fail("%s is damaged; the figures cover only its first %.1f s", reader->path, seconds);
    return SOURCE_FAILED;
}

static enum source_step advance(struct source *source, uint64_t tick_due_ns, int wake_fd)
{
    struct reader *reader = (struct reader *)source;
    do {
        struct record *record;
        enum outcome outcome = next_record(reader, &record);
        if (outcome != GOT_ONE)
            return end_early(reader, outcome);
        if (record->type == RECORD_WINDOW ||
            excess(record->time_ns, reader->start_ns) > MAX_WINDOW_NS)
            return end_early(reader, DAMAGED);

        reader->latest_ns = MAX(reader->latest_ns, record->time_ns);
        record_send(&reader->sink, record);
        if (record->type == RECORD_TICK)
            return record->flags & TICK_LAST ? SOURCE_ENDED : SOURCE_TICKED;
    } while (reader->records_at != reader->records_end);
    return SOURCE_WAITING;
}

static void close_reader(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    if (reader->stream && reader->stream != stdin)
        fclose(reader->stream);
    ZSTD_freeDCtx(reader->decompressor);
    free(reader->columns);
    free(reader);
}

static int open_file(struct reader *reader)
{
    reader->stream = strcmp(reader->path, "-") == 0 ? stdin : fopen(reader->path, "rbe");
    struct stat status;
    if (!reader->stream || fstat(fileno(reader->stream), &status) != 0)
        return fail("cannot read %s: %s", reader->path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail("cannot read %s: %s", reader->path, strerror(EISDIR));
    reader->file_bytes = (uint64_t)status.st_size;

    static const struct capture_header expected = CAPTURE_HEADER;
    struct capture_header header;
    if (fread(&header, sizeof(header), 1, reader->stream) != 1 ||
        header.zstd_magic != expected.zstd_magic ||
        memcmp(header.magic, expected.magic, sizeof(header.magic)) != 0)
        return fail("%s is not a capture; pgiotop record -o FILE makes one", reader->path);
    if (header.version != CAPTURE_VERSION)
        return fail("%s has format version %u, and this pgiotop reads version %u; upgrade it",
                    reader->path, header.version, CAPTURE_VERSION);

    /* zstd skips the header by its length, so a later release may make it longer. */
    memcpy(reader->input_bytes, &header, sizeof(header));
    reader->input = (ZSTD_inBuffer){reader->input_bytes, sizeof(header), 0};
    return 0;
}

static int send_window(struct reader *reader)
{
    struct record *record = NULL;
    enum outcome outcome = next_record(reader, &record);
    if (outcome == CUT_SHORT)
        return fail("%s was cut short before its first figures", reader->path);
    if (!record || record->type != RECORD_WINDOW || record->time_ns > INT64_MAX)
        return fail("%s is damaged", reader->path);
    reader->start_ns = reader->latest_ns = record->time_ns;
    record_send(&reader->sink, record);
    return 0;
}

struct source *capture_source_open(const char *path, struct record_sink sink)
{
    struct reader *reader = xalloc(1, sizeof(*reader));
    reader->source = (struct source){.advance = advance, .close = close_reader};
    reader->sink = sink;
    reader->path = path;
    reader->columns = columns_new();
    reader->decompressor = ZSTD_createDCtx();
    if (!reader->decompressor)
        out_of_memory();
    ZSTD_DCtx_setParameter(reader->decompressor, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    if (open_file(reader) == 0 && send_window(reader) == 0)
        return &reader->source;
    close_reader(&reader->source);
    return NULL;
}
