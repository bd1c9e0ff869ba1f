/* Pausing a read stream without losing its look-ahead distance, on any version. */
#pragma once

#include "postgres.h"

#include "storage/read_stream.h"

struct pausable_stream {
    ReadStream *stream;
    int16 paused_distance; /* PostgreSQL 18 only */
};

/* For the stream's callback, which must return the result. */
BlockNumber pausable_stream_pause(struct pausable_stream *pausable);

void pausable_stream_resume(struct pausable_stream *pausable);
