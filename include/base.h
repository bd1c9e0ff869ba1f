/* Allocation, messages and clocks, for every other module. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/param.h>

#define PGIOTOP_VERSION "0.1.0"

#define LENGTH_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

enum {
    EXIT_MISUSE = 2,
    EXIT_REGRESSION = 3
};

/* These exit when memory runs out. xalloc zeroes. */
void *xalloc(size_t count, size_t item_bytes) __attribute__((returns_nonnull));
void *xresize(void *items, size_t count, size_t item_bytes) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xformat(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
_Noreturn void out_of_memory(void);

/* Copies as much as fits into a char array. */
#define COPY_TEXT(array, text) copy_text(array, sizeof(array), text)
void copy_text(char *to, size_t capacity, const char *text);

/* One line for the user, on stderr unless diverted. fail() also returns -1. */
void remark(const char *format, ...) PRINTF_LIKE(1);
int fail(const char *format, ...) PRINTF_LIKE(1);

/* Lets the console show remarks itself. NULL restores stderr. */
void divert_remarks(void (*show)(const char *line));

uint64_t monotonic_ns(void);
uint64_t unix_time_ns(void);
uint64_t own_cpu_ns(void);

/* a - b, or 0 if b is larger. */
static inline uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}
