#include "columns.h"
#include "output_file.h"

#include <string.h>
#include <unistd.h>
#include <zstd.h>

/* The fastest that codes bytes by their frequency, which is most of what columns need. */
#define COMPRESSION_LEVEL 1

/* From this size on, a column is worth a zstd block, and so a code table, of its own. */
#define OWN_BLOCK_BYTES 256

/* The most that a kill -9 can take with it. */
#define FLUSH_EVERY_NS NS_PER_SECOND

struct capture_writer {
    struct output_file file;
    struct columns *columns;
    ZSTD_CCtx *compressor;
    ZSTD_outBuffer compressed;
    uint64_t flushed_at_ns;
    bool stopped;
    size_t used_bytes;
    _Alignas(uint64_t) char records[CAPTURE_FRAME_BYTES];
    char frame[ZSTD_COMPRESSBOUND(MAX_PACKED_BYTES)];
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
    writer->columns = columns_new();
    writer->compressor = ZSTD_createCCtx();
    if (!writer->compressor)
        out_of_memory();
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    return writer;
}

static void compress(struct capture_writer *writer, const void *bytes, size_t count,
                     ZSTD_EndDirective directive)
{
    ZSTD_inBuffer input = {bytes, count, 0};
    if (ZSTD_isError(
            ZSTD_compressStream2(writer->compressor, &writer->compressed, &input, directive)))
        out_of_memory();
}

static void compress_piece(void *writer, const void *piece, size_t bytes)
{
    compress(writer, piece, bytes, bytes >= OWN_BLOCK_BYTES ? ZSTD_e_flush : ZSTD_e_continue);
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

    writer->compressed = (ZSTD_outBuffer){writer->frame, sizeof(writer->frame), 0};
    columns_pack(writer->columns, writer->records, used_bytes, compress_piece, writer);
    compress(writer, "", 0, ZSTD_e_end);
    fwrite(writer->frame, 1, writer->compressed.pos, writer->file.stream);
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
    free(writer->columns);
    free(writer);
    return status;
}
