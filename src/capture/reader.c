/* Replays a capture's records, each checked as far as the model relies on it. */
#include "frames.h"
#include "source.h"

/* A window longer than this is a forgery, and would overflow the model's sums. */
#define MAX_WINDOW_NS (UINT64_C(3650) * 86400 * NS_PER_SECOND)

struct reader {
    struct source source;
    struct record_sink sink;
    const char *path;
    struct frames *frames;
    struct frame unread; /* of the latest frame */
    uint64_t start_ns;
    uint64_t latest_ns;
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
    struct frame *unread = &reader->unread;
    while (unread->bytes == 0) {
        *unread = frames_next(reader->frames);
        if (unread->outcome != GOT_ONE)
            return unread->outcome;
        reader->source.progress = unread->progress;
    }
    struct record *record = (struct record *)unread->records;
    if (unread->bytes < sizeof(*record) || record->bytes < sizeof(*record) ||
        record->bytes > unread->bytes || record->bytes % sizeof(uint64_t) != 0 ||
        (record->type < RECORD_TYPE_END && record->bytes < least_bytes[record->type]))
        return DAMAGED;
    terminate_texts(record);
    unread->records += record->bytes;
    unread->bytes -= record->bytes;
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
    } while (reader->unread.bytes > 0);
    return SOURCE_WAITING;
}

static void close_reader(struct source *source)
{
    struct reader *reader = (struct reader *)source;
    frames_close(reader->frames);
    free(reader);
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
    reader->frames = frames_open(path);
    if (reader->frames && send_window(reader) == 0)
        return &reader->source;
    close_reader(&reader->source);
    return NULL;
}
