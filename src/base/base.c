#include "base.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static void (*show_remark)(const char *line);

_Noreturn void out_of_memory(void)
{
    fputs("pgiotop: out of memory\n", stderr);
    exit(EXIT_FAILURE);
}

static void *checked(void *memory)
{
    if (!memory)
        out_of_memory();
    return memory;
}

void *xalloc(size_t count, size_t item_bytes)
{
    return checked(calloc(MAX(count, 1), item_bytes));
}

void *xresize(void *items, size_t count, size_t item_bytes)
{
    return checked(reallocarray(items, MAX(count, 1), item_bytes));
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

static __attribute__((format(printf, 1, 0))) char *format_list(const char *format, va_list values)
{
    char *text;
    if (vasprintf(&text, format, values) < 0)
        out_of_memory();
    return text;
}

char *xformat(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = format_list(format, values);
    va_end(values);
    return text;
}

void copy_text(char *to, size_t capacity, const char *text)
{
    memset(to, 0, capacity);
    snprintf(to, capacity, "%.*s", (int)capacity - 1, text);
}

/* Takes the line over. It may quote a path or a server's words, so controls are masked. */
static void say(char *line)
{
    for (unsigned char *at = (unsigned char *)line; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] <= 0x9f)
            at[0] = at[1] = '?';
        else if (*at < ' ' || *at == 0x7f)
            *at = '?';
    }
    if (show_remark)
        show_remark(line);
    else
        fprintf(stderr, "pgiotop: %s\n", line);
    free(line);
}

void remark(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say(format_list(format, values));
    va_end(values);
}

int fail(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    say(format_list(format, values));
    va_end(values);
    return -1;
}

void divert_remarks(void (*show)(const char *line))
{
    show_remark = show;
}

static uint64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

uint64_t unix_time_ns(void)
{
    return clock_ns(CLOCK_REALTIME);
}

uint64_t own_cpu_ns(void)
{
    return clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}
