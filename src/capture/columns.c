#include "columns.h"

#include <stddef.h>
#include <string.h>

#define PLAIN 0      /* the kind of a record that is stored as it is */
#define ALL_ZEROS 64 /* the shift of a column that needs no numbers */
#define PID_SLOTS 1024
#define MAX_RECORDS (CAPTURE_FRAME_BYTES / sizeof(struct record))
#define WORD_OF(record_struct, field) (offsetof(struct record_struct, field) / sizeof(uint64_t))

/* The size in which each type is packed. It is part of the format, like the predictions below. */
static const uint8_t packed_bytes[RECORD_TYPE_END] = {
    [RECORD_TICK] = 32,        [RECORD_SAMPLE] = 184,        [RECORD_READ_ADVISED] = 48,
    [RECORD_QUICK_READ] = 48,  [RECORD_READ_SUBMITTED] = 48, [RECORD_READ_STARTED] = 24,
    [RECORD_READ_DONE] = 24,   [RECORD_SLEEP] = 16,          [RECORD_WAKE] = 48,
    [RECORD_DEVICE_READ] = 40, [RECORD_BUFFER_HIT] = 24,
};

/* The first word makes two fields, flags and PID, and each further word one. */
static size_t fields_of(unsigned type)
{
    return packed_bytes[type] / sizeof(uint64_t) + 1;
}

struct frame_head {
    uint32_t zero; /* where a plain frame has its first record's length */
    uint32_t record_count;
    uint32_t plain_bytes;
};

struct columns {
    /* What predictions draw on. It is cleared for each frame, so that frames stand alone. */
    struct history {
        uint64_t time_ns;
        uint32_t pid;
        const uint64_t *latest[PID_SLOTS][RECORD_TYPE_END];
    } history;

    /* By how much each prediction was off: a table for each type, with a row for each record. */
    size_t counts[RECORD_TYPE_END];
    uint64_t *tables[RECORD_TYPE_END];
    uint64_t *next_rows[RECORD_TYPE_END];
    uint64_t errors[MAX_RECORDS * 3];

    uint8_t kinds[MAX_RECORDS];
    uint8_t piece[CAPTURE_FRAME_BYTES];
};

struct columns *columns_new(void)
{
    return xalloc(1, sizeof(struct columns));
}

/* Returns the size of the records that the tables stand for. */
static size_t lay_out_tables(struct columns *columns)
{
    memset(&columns->history, 0, sizeof(columns->history));
    size_t used = 0, record_bytes = 0;
    for (unsigned type = PLAIN + 1; type < RECORD_TYPE_END; type++) {
        columns->tables[type] = columns->next_rows[type] =
            &columns->errors[MIN(used, LENGTH_OF(columns->errors))];
        used += columns->counts[type] * fields_of(type);
        record_bytes += columns->counts[type] * packed_bytes[type];
    }
    return record_bytes;
}

enum direction {
    PACKING,
    UNPACKING
};

static inline void relate(enum direction direction, uint64_t *value, uint64_t predicted,
                          uint64_t *error)
{
    if (direction == PACKING)
        *error = *value - predicted;
    else
        *value = predicted + *error;
}

/* Both directions go through here, so they cannot predict differently. */
static inline __attribute__((always_inline)) void
relate_record(struct columns *columns, enum direction direction, unsigned type, uint64_t *words)
{
    static const uint64_t zeros[UINT8_MAX / sizeof(uint64_t)];
    struct history *history = &columns->history;
    uint64_t *errors = columns->next_rows[type];
    columns->next_rows[type] += fields_of(type);

    struct record head = {.bytes = packed_bytes[type], .type = (uint8_t)type};
    if (direction == PACKING)
        memcpy(&head, words, sizeof(uint64_t));
    uint64_t flags = head.flags, pid = head.pid;
    relate(direction, &flags, 0, errors++);
    relate(direction, &pid, history->pid, errors);
    head.flags = (uint8_t)flags;
    head.pid = history->pid = (uint32_t)pid;
    memcpy(words, &head, sizeof(uint64_t));

    /* A hit has no time. */
    const size_t time = WORD_OF(record, time_ns);
    relate(direction, &words[time], type == RECORD_BUFFER_HIT ? 0 : history->time_ns,
           &errors[time]);
    if (type != RECORD_BUFFER_HIT)
        history->time_ns = EVENT_TIME(words[time]);

    const uint64_t **latest = history->latest[head.pid % PID_SLOTS];
    const uint64_t *previous = latest[type] ? latest[type] : zeros;
    size_t word = time + 1;
    if (type == RECORD_WAKE) {
        const size_t asleep = WORD_OF(wake_record, asleep_ns);
        const size_t total = WORD_OF(wake_record, stall_total_ns);
        const uint64_t *sleep = latest[RECORD_SLEEP] ? latest[RECORD_SLEEP] : words;
        relate(direction, &words[asleep], words[time] - sleep[time], &errors[asleep]);
        relate(direction, &words[total], previous[total] + words[asleep], &errors[total]);
        word = total + 1;
    }
    for (; word < packed_bytes[type] / sizeof(uint64_t); word++)
        relate(direction, &words[word], previous[word], &errors[word]);
    latest[type] = words;
}

/* Returns its length. Bits that are 0 in every number are left out, as in a block's offset. */
static size_t pack_column(const uint64_t *errors, size_t count, size_t stride, uint8_t *piece)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits |= errors[i * stride];
    uint8_t *at = piece;
    unsigned shift = *at++ = bits ? (uint8_t)__builtin_ctzll(bits) : ALL_ZEROS;
    for (size_t i = 0; bits && i < count; i++) {
        int64_t error = (int64_t)errors[i * stride] >> shift;
        uint64_t zigzag = (uint64_t)error << 1 ^ (uint64_t)(error >> 63);
        for (; zigzag >= 0x80; zigzag >>= 7)
            *at++ = (uint8_t)(zigzag | 0x80);
        *at++ = (uint8_t)zigzag;
    }
    return (size_t)(at - piece);
}

/* Returns where the next one starts, or NULL. */
static inline const uint8_t *unpack_number(uint64_t *number, const uint8_t *at, const uint8_t *end)
{
    /* Most take one byte or two, at random, so a branch between those would cost the most. */
    if (end - at >= 2 && !(at[0] & at[1] & 0x80)) {
        unsigned has_second = at[0] >> 7;
        *number = (at[0] & 0x7f) | (at[1] * has_second) << 7;
        return at + 1 + has_second;
    }
    *number = 0;
    for (unsigned place = 0; at < end && place < 64; place += 7) {
        *number |= (uint64_t)(*at & 0x7f) << place;
        if (!(*at++ & 0x80))
            return at;
    }
    return NULL;
}

/* Likewise. */
static const uint8_t *unpack_column(uint64_t *errors, size_t count, size_t stride,
                                    const uint8_t *at, const uint8_t *end)
{
    if (at == end || *at > ALL_ZEROS)
        return NULL;
    unsigned shift = *at++;
    if (shift == ALL_ZEROS)
        return at;
    for (size_t i = 0; at && i < count; i++) {
        uint64_t zigzag;
        at = unpack_number(&zigzag, at, end);
        errors[i * stride] = (zigzag >> 1 ^ -(zigzag & 1)) << shift;
    }
    return at;
}

void columns_pack(struct columns *columns, void *records, size_t bytes, take_piece *take,
                  void *context)
{
    struct frame_head frame = {0};
    memset(columns->counts, 0, sizeof(columns->counts));
    for (size_t at = 0; at < bytes;) {
        const struct record *record = (const struct record *)((char *)records + at);
        bool packs = record->type < RECORD_TYPE_END && record->bytes == packed_bytes[record->type];
        columns->counts[columns->kinds[frame.record_count++] = packs ? record->type : PLAIN]++;
        if (!packs) {
            memcpy(&columns->piece[frame.plain_bytes], record, record->bytes);
            frame.plain_bytes += record->bytes;
        }
        at += record->bytes;
    }
    take(context, &frame, sizeof(frame));
    take(context, columns->piece, frame.plain_bytes);
    take(context, columns->kinds, frame.record_count);

    lay_out_tables(columns);
    char *record = records;
    for (size_t i = 0; i < frame.record_count; i++, record += ((struct record *)record)->bytes) {
        if (columns->kinds[i] != PLAIN)
            relate_record(columns, PACKING, columns->kinds[i], (uint64_t *)record);
    }
    for (unsigned type = PLAIN + 1; type < RECORD_TYPE_END; type++) {
        for (size_t field = 0; columns->counts[type] && field < fields_of(type); field++)
            take(context, columns->piece,
                 pack_column(columns->tables[type] + field, columns->counts[type], fields_of(type),
                             columns->piece));
    }
}

bool columns_are_packed(const void *frame, size_t bytes)
{
    return bytes >= sizeof(struct frame_head) && ((const struct frame_head *)frame)->zero == 0;
}

static bool unpack_tables(struct columns *columns, const struct frame_head *frame,
                          const uint8_t *kinds, const uint8_t *end)
{
    memset(columns->counts, 0, sizeof(columns->counts));
    for (size_t i = 0; i < frame->record_count; i++) {
        if (kinds[i] >= RECORD_TYPE_END || (kinds[i] != PLAIN && !packed_bytes[kinds[i]]))
            return false;
        columns->counts[kinds[i]]++;
    }
    if (lay_out_tables(columns) + frame->plain_bytes > CAPTURE_FRAME_BYTES)
        return false;

    const uint8_t *at = kinds + frame->record_count;
    for (unsigned type = PLAIN + 1; type < RECORD_TYPE_END; type++) {
        size_t count = columns->counts[type], fields = fields_of(type);
        memset(columns->tables[type], 0, count * fields * sizeof(uint64_t));
        for (size_t field = 0; count && at && field < fields; field++)
            at = unpack_column(columns->tables[type] + field, count, fields, at, end);
    }
    return at == end;
}

ssize_t columns_unpack(struct columns *columns, const void *packed, size_t bytes, void *records)
{
    const struct frame_head *frame = packed;
    if ((uint64_t)frame->plain_bytes + frame->record_count > bytes - sizeof(*frame))
        return -1;
    const uint8_t *plain = (const uint8_t *)(frame + 1), *kinds = plain + frame->plain_bytes;
    if (!unpack_tables(columns, frame, kinds, (const uint8_t *)packed + bytes))
        return -1;

    char *record = records;
    for (size_t i = 0; i < frame->record_count; i++) {
        uint16_t record_bytes = packed_bytes[kinds[i]];
        if (kinds[i] != PLAIN) {
            relate_record(columns, UNPACKING, kinds[i], (uint64_t *)record);
        } else {
            if (kinds - plain >= (ptrdiff_t)sizeof(struct record))
                memcpy(&record_bytes, plain, sizeof(record_bytes));
            if (!record_bytes || record_bytes % sizeof(uint64_t) || record_bytes > kinds - plain)
                return -1;
            memcpy(record, plain, record_bytes);
            plain += record_bytes;
        }
        record += record_bytes;
    }
    return record - (char *)records;
}
