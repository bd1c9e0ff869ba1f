/* The command line, parsed and checked. */
#pragma once

#include "base.h"

#include <sys/types.h>

#define MIN_INTERVAL_NS (10 * NS_PER_MS)
#define MAX_INTERVAL_NS (86400 * NS_PER_SECOND)
#define MAX_PIDS 4096

enum format {
    FORMAT_TEXT,
    FORMAT_CSV,
    FORMAT_JSON,
    FORMAT_JSONL,
    FORMAT_HTML,
    FORMAT_PERFETTO,
    FORMAT_OPENMETRICS,
};

enum table_by {
    BY_BACKEND,
    BY_STATEMENT,
    BY_RELATION,
    BY_DEPTH,
    BY_STALL,
    BY_LATENCY
};

struct options {
    const struct command *command;

    /* What to watch */
    pid_t *pids;
    size_t pid_count;
    const char *data_directory;
    const char *capture_path; /* -r */
    bool deep;
    bool literals;
    bool names;
    const char *conninfo;

    /* For how long */
    uint64_t interval_ns;
    uint64_t duration_ns;    /* 0 for no limit */
    uint64_t interval_count; /* 0 for no limit */
    char **child_argv;       /* -- COMMAND, or NULL */

    /* What to write */
    const char *output_path; /* NULL for stdout */
    const char *save_path;   /* a capture, beside the command's own output */
    enum format format;
    enum table_by by;
    bool batch;
    bool verbose;

    /* diff */
    const char *before_path;
    const char *after_path;
    bool fail_on_regression;
};

/* Exits on misuse, --help and --version. */
void options_parse(struct options *options, int argc, char **argv);
void options_free(struct options *options);
