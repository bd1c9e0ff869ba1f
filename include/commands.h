/* The subcommands. Each has a file in src/commands and returns the exit status. */
#pragma once

#include "options.h"

struct command {
    const char *name;
    const char *operands;
    const char *help;
    int (*run)(const struct options *options);
    unsigned formats; /* a bit for each enum format that it writes */
    enum format default_format;
};

extern const struct command commands[];
extern const size_t command_count;

int run_top(const struct options *options);
int run_export(const struct options *options);
int run_report(const struct options *options);
int run_record(const struct options *options);
int run_diff(const struct options *options);
int run_check(const struct options *options);
