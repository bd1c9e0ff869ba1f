/* Reads a capture's frames. A frame is handed out only once its checksum has passed. */
#pragma once

#include "capture.h"

enum outcome {
    GOT_ONE,
    CUT_SHORT,
    DAMAGED
};

struct frame {
    enum outcome outcome;
    char *records;
    size_t bytes;
    double progress; /* the share of the file that ends with it; 0 if unknown */
};

struct frames;

/* "-" is stdin. Says why, and returns NULL, unless the file begins as a capture of our version. */
struct frames *frames_open(const char *path);
void frames_close(struct frames *frames);

/* Its records are the caller's to change, until the next call. */
struct frame frames_next(struct frames *frames);
