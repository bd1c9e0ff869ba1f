#include "frames.h"

#include "columns.h"

#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#define MAX_WINDOW_LOG 23

struct slot {
    struct frame frame;
    struct columns *columns; /* shared, since one frame is unpacked at a time */
    uint64_t decompressed[MAX_PACKED_BYTES / sizeof(uint64_t) + 1];
    uint64_t unpacked[CAPTURE_FRAME_BYTES / sizeof(uint64_t)];
};

struct frames {
    FILE *stream;
    uint64_t file_bytes; /* 0 for a pipe */
    uint64_t bytes_taken;
    ZSTD_DCtx *decompressor;
    ZSTD_inBuffer input;
    char input_bytes[1 << 17];

    struct slot slots[2];
    size_t next_slot;
    bool next_is_read;
    bool has_unpacker;
    pthread_t unpacker;
};

static struct frame decompress(struct frames *frames, struct slot *slot)
{
    ZSTD_outBuffer output = {slot->decompressed, sizeof(slot->decompressed), 0};
    for (size_t wanted = 1; wanted != 0;) {
        if (frames->input.pos == frames->input.size) {
            size_t got = fread(frames->input_bytes, 1, sizeof(frames->input_bytes), frames->stream);
            if (got == 0)
                return (struct frame){
                    .outcome = ferror(frames->stream) && errno != EINTR ? DAMAGED : CUT_SHORT};
            frames->input = (ZSTD_inBuffer){frames->input_bytes, got, 0};
        }
        size_t before = frames->input.pos;
        wanted = ZSTD_decompressStream(frames->decompressor, &output, &frames->input);
        frames->bytes_taken += frames->input.pos - before;
        if (ZSTD_isError(wanted) || output.pos > MAX_PACKED_BYTES)
            return (struct frame){.outcome = DAMAGED};
    }
    double progress =
        frames->file_bytes ? fmin((double)frames->bytes_taken / (double)frames->file_bytes, 1) : 0;
    return (struct frame){GOT_ONE, output.dst, output.pos, progress};
}

static void *unpack(void *context)
{
    struct slot *slot = context;
    struct frame *frame = &slot->frame;
    if (columns_are_packed(frame->records, frame->bytes)) {
        frame->bytes =
            (size_t)columns_unpack(slot->columns, frame->records, frame->bytes, slot->unpacked);
        frame->records = (char *)slot->unpacked;
    }
    if (frame->bytes > CAPTURE_FRAME_BYTES)
        *frame = (struct frame){.outcome = DAMAGED};
    return NULL;
}

/* Unpacking takes nearly as long as the model does, so it runs beside it, one frame ahead. */
static void read_next(struct frames *frames, bool in_background)
{
    struct slot *slot = &frames->slots[frames->next_slot];
    slot->frame = decompress(frames, slot);
    frames->next_is_read = true;
    frames->has_unpacker =
        in_background && pthread_create(&frames->unpacker, NULL, unpack, slot) == 0;
    if (!frames->has_unpacker)
        unpack(slot);
}

static void wait_for_unpacker(struct frames *frames)
{
    if (frames->has_unpacker)
        pthread_join(frames->unpacker, NULL);
    frames->has_unpacker = false;
}

struct frame frames_next(struct frames *frames)
{
    if (!frames->next_is_read)
        read_next(frames, false);
    wait_for_unpacker(frames);
    struct frame frame = frames->slots[frames->next_slot].frame;
    frames->next_slot ^= 1;
    frames->next_is_read = false;
    /* A pipe's next frame may be a second away. */
    if (frame.outcome == GOT_ONE && frames->file_bytes)
        read_next(frames, true);
    return frame;
}

static int open_file(struct frames *frames, const char *path)
{
    frames->stream = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");
    struct stat status;
    if (!frames->stream || fstat(fileno(frames->stream), &status) != 0)
        return fail("cannot read %s: %s", path, strerror(errno));
    if (S_ISDIR(status.st_mode))
        return fail("cannot read %s: %s", path, strerror(EISDIR));
    frames->file_bytes = (uint64_t)status.st_size;

    static const struct capture_header expected = CAPTURE_HEADER;
    struct capture_header header;
    if (fread(&header, sizeof(header), 1, frames->stream) != 1 ||
        header.zstd_magic != expected.zstd_magic ||
        memcmp(header.magic, expected.magic, sizeof(header.magic)) != 0)
        return fail("%s is not a capture; pgiotop record -o FILE makes one", path);
    if (header.version != CAPTURE_VERSION)
        return fail("%s has format version %u, and this pgiotop reads version %u; upgrade it", path,
                    header.version, CAPTURE_VERSION);

    /* zstd skips the header by its length, so a later release may make it longer. */
    memcpy(frames->input_bytes, &header, sizeof(header));
    frames->input = (ZSTD_inBuffer){frames->input_bytes, sizeof(header), 0};
    return 0;
}

struct frames *frames_open(const char *path)
{
    struct frames *frames = xalloc(1, sizeof(*frames));
    frames->slots[0].columns = frames->slots[1].columns = columns_new();
    frames->decompressor = ZSTD_createDCtx();
    if (!frames->decompressor)
        out_of_memory();
    ZSTD_DCtx_setParameter(frames->decompressor, ZSTD_d_windowLogMax, MAX_WINDOW_LOG);
    if (open_file(frames, path) == 0)
        return frames;
    frames_close(frames);
    return NULL;
}

void frames_close(struct frames *frames)
{
    if (!frames)
        return;
    wait_for_unpacker(frames);
    if (frames->stream && frames->stream != stdin)
        fclose(frames->stream);
    ZSTD_freeDCtx(frames->decompressor);
    free(frames->slots[0].columns);
    free(frames);
}
