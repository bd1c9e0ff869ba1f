/*
 * Files that pgiotop writes. Under sudo they are opened with the rights of the user who ran it,
 * and a symbolic link that another user planted is never followed.
 */
#pragma once

#include "base.h"

#include <stdio.h>
#include <sys/types.h>

#define MODE_SHARED 0666 /* less the umask */
#define MODE_PRIVATE 0600

struct output_file {
    FILE *stream;
    char *path; /* NULL for stdout */
    mode_t mode;
    off_t whole_bytes; /* up to the last successful flush */
    bool created;
    bool begun;
    bool failed;
    bool reader_left; /* a closed pipe, which ends the output but is no fault */
};

/* Opens the file, or stdout for NULL and "-", but keeps what it holds. 0, or -1 after saying why.
 */
int output_open(struct output_file *file, const char *path, mode_t mode);

/* Empties the file. Call it once nothing else can fail, so that a failed start costs no data. */
void output_begin(struct output_file *file);

/*
 * Call it after each whole line or frame. Returns false once nothing more can be written; a file
 * is then cut back to the previous flush, so that it stays valid.
 */
bool output_flush(struct output_file *file);

/* Removes a file that was created but never begun. Returns 0, or -1 if any write failed. */
int output_close(struct output_file *file);

/* Replaces the file in one step, readable by all. Returns 0, or -1 after saying why. */
int output_replace(const char *path, const char *content, size_t content_bytes);
