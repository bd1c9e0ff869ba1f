#include "pausable_stream.h"

#if PG_VERSION_NUM >= 190000

BlockNumber pausable_stream_pause(struct pausable_stream *pausable)
{
    return read_stream_pause(pausable->stream);
}

void pausable_stream_resume(struct pausable_stream *pausable)
{
    read_stream_resume(pausable->stream);
}

#else

/*
 * PostgreSQL 18 cannot pause: it ends a stream by zeroing the distance, and read_stream_reset()
 * starts again from 1. So we put the distance back ourselves, in its private struct ReadStream.
 */
struct read_stream_prefix {
    int16 max_ios;
    int16 io_combine_limit;
    int16 ios_in_progress;
    int16 queue_size;
    int16 max_pinned_buffers;
    int16 forwarded_buffers;
    int16 pinned_buffers;
    int16 distance;
};

BlockNumber pausable_stream_pause(struct pausable_stream *pausable)
{
    const struct read_stream_prefix *fields = (struct read_stream_prefix *)pausable->stream;

    pausable->paused_distance = fields->distance;
    return InvalidBlockNumber;
}

void pausable_stream_resume(struct pausable_stream *pausable)
{
    struct read_stream_prefix *fields = (struct read_stream_prefix *)pausable->stream;

    if (fields->distance != 0 || pausable->paused_distance < 1 ||
        pausable->paused_distance > fields->max_pinned_buffers)
        elog(ERROR, "cannot yield: this build's ReadStream differs from PostgreSQL 18's");
    fields->distance = pausable->paused_distance;
}

#endif
