/* Reads the values of options. Each function exits with a message if the text is not one. */
#pragma once

#include "options.h"

_Noreturn void misuse(const char *format, ...) PRINTF_LIKE(1);

/* Seconds, or a number with a unit: 250ms, 2s, 5min, 1h. */
uint64_t parse_time_ns(const char *option, const char *text, uint64_t least_ns, uint64_t most_ns);

uint64_t parse_count(const char *option, const char *text, uint64_t most);

/* Adds to the options' PIDs. */
void parse_pids(struct options *options, const char *text);

/* The index of the choice, among those with a bit in `allowed`. Case and a plural do not matter. */
size_t parse_choice(const char *what, const char *text, const char *const *choices, size_t count,
                    unsigned allowed);
