/*
 * Turns a frame's records into columns of small numbers, and back. zstd alone needs three times the
 * space, since it finds nothing to match in a timestamp. docs/capture-format.md has the layout.
 */
#pragma once

#include "capture.h"

/* No field grows by more than a quarter. */
#define MAX_PACKED_BYTES (CAPTURE_FRAME_BYTES / 2 * 3)

struct columns;

/* Release it with free(). */
struct columns *columns_new(void);

/* Hands over the packed frame in pieces, each with its own distribution of bytes. */
typedef void take_piece(void *context, const void *piece, size_t bytes);
void columns_pack(struct columns *columns, void *records, size_t bytes, take_piece *take,
                  void *context);

bool columns_are_packed(const void *frame, size_t bytes);

/* Fills at most CAPTURE_FRAME_BYTES of records. Returns how many bytes, or -1 if it is malformed.
 */
ssize_t columns_unpack(struct columns *columns, const void *packed, size_t bytes, void *records);
