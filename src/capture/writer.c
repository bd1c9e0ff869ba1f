#include "capture.h"
#include "output_file.h"

#include <string.h>
#include <unistd.h>
#include <zstd.h>

/* Records arrive at up to 100 MB a second; at this level they cost less to pack than to model. */
#define COMPRESSION_LEVEL (-3)

/* The most that a kill -9 can take with it. */
#define FLUSH_EVERY_NS NS_PER_SECOND

struct capture_writer {
    struct output_file file;
    ZSTD_CCtx *compressor;
    uint64_t flushed_at_ns;
    bool stopped;
    size_t used_bytes;
    char records[CAPTURE_FRAME_BYTES];
    char frame[ZSTD_COMPRESSBOUND(CAPTURE_FRAME_BYTES)];
};

struct capture_writer *capture_writer_open(const char *path)
{
    struct output_file file;
    if (output_open(&file, path, MODE_PRIVATE) != 0)
        return NULL;
    if (isatty(fileno(file.stream))) {
        fail("a capture is binary and cannot go to a terminal; name a file");
        output_close(&file);
        return NULL;
    }

    struct capture_writer *writer = xalloc(1, sizeof(*writer));
    writer->file = file;
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    return writer;
}

static void write_frame(struct capture_writer *writer)
{
    size_t used_bytes = writer->used_bytes;
    writer->used_bytes = 0;
    if (writer->stopped)
        return;
    if (!writer->file.begun) {
        static const struct capture_header header = CAPTURE_HEADER;
        output_begin(&writer->file);
        fwrite(&header, sizeof(header), 1, writer->file.stream);
    }

    size_t frame_bytes = ZSTD_compress2(writer->compressor, writer->frame, sizeof(writer->frame),
                                        writer->records, used_bytes);
    if (ZSTD_isError(frame_bytes))
        out_of_memory();
    fwrite(writer->frame, 1, frame_bytes, writer->file.stream);
    writer->stopped = !output_flush(&writer->file);
}

void capture_write(struct capture_writer *writer, const struct record *record)
{
    if (writer->used_bytes + record->bytes > sizeof(writer->records))
        write_frame(writer);
    memcpy(writer->records + writer->used_bytes, record, record->bytes);
    writer->used_bytes += record->bytes;

    if (record->type == RECORD_TICK &&
        (record->flags & TICK_LAST || record->time_ns - writer->flushed_at_ns >= FLUSH_EVERY_NS)) {
        write_frame(writer);
        writer->flushed_at_ns = record->time_ns;
    }
}

bool capture_writer_is_healthy(const struct capture_writer *writer)
{
    return !writer->stopped;
}

int capture_writer_close(struct capture_writer *writer)
{
    if (!writer)
        return 0;
    int status = output_close(&writer->file);
    ZSTD_freeCCtx(writer->compressor);
    free(writer);
    return status;
}
