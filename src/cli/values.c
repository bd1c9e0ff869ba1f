#include "values.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define SPACES " \t\r\n"

_Noreturn void misuse(const char *format, ...)
{
    char message[1024];
    va_list values;
    va_start(values, format);
    vsnprintf(message, sizeof(message), format, values);
    va_end(values);
    fail("%s", message);
    exit(EXIT_MISUSE);
}

static bool is_blank(const char *text)
{
    return text[strspn(text, SPACES)] == '\0';
}

static bool is_word(const char *text, const char *word)
{
    text += strspn(text, SPACES);
    if (strncasecmp(text, word, strlen(word)) != 0)
        return false;
    text += strlen(word);
    bool plural = strlen(word) > 2 && tolower((unsigned char)*text) == 's';
    return is_blank(text + plural);
}

uint64_t parse_time_ns(const char *option, const char *text, uint64_t least_ns, uint64_t most_ns)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"", 1},        {"ms", 1e-3},  {"msec", 1e-3}, {"s", 1},
                 {"sec", 1},     {"second", 1}, {"m", 60},      {"min", 60},
                 {"minute", 60}, {"h", 3600},   {"hour", 3600}, {"d", 86400}};

    char *unit;
    double number = strtod(text, &unit);
    if (*unit == ',')
        misuse("%s %s: write the number with a decimal point and no commas", option, text);
    for (size_t i = 0; unit != text && isfinite(number) && i < LENGTH_OF(units); i++) {
        if (!is_word(unit, units[i].name))
            continue;
        double time_ns = round(number * units[i].seconds * NS_PER_SECOND);
        if (time_ns < (double)least_ns || time_ns > (double)most_ns)
            misuse("%s %s: it must be from %g to %.0f seconds", option, text,
                   (double)least_ns / NS_PER_SECOND, (double)most_ns / NS_PER_SECOND);
        return (uint64_t)time_ns;
    }
    misuse("%s '%s': give seconds, or a time such as 250ms, 2s or 5min", option, text);
}

uint64_t parse_count(const char *option, const char *text, uint64_t most)
{
    char *end;
    errno = 0;
    long long number = strtoll(text, &end, 10);
    if (end == text || !is_blank(end) || errno != 0 || number < 1 || (uint64_t)number > most)
        misuse("%s '%s': give a whole number from 1 to %llu", option, text,
               (unsigned long long)most);
    return (uint64_t)number;
}

void parse_pids(struct options *options, const char *text)
{
    char *rest = NULL;
    char *word = strtok_r(strdupa(text), "," SPACES, &rest);
    if (!word)
        misuse("-p needs a PID; SELECT pg_backend_pid() gives a session's");
    for (; word; word = strtok_r(NULL, "," SPACES, &rest)) {
        if (options->pid_count == MAX_PIDS)
            misuse("-p takes at most %d PIDs; give the postmaster's to watch them all", MAX_PIDS);
        options->pids = xresize(options->pids, options->pid_count + 1, sizeof(pid_t));
        options->pids[options->pid_count++] = (pid_t)parse_count("-p", word, INT_MAX);
    }
}

size_t parse_choice(const char *what, const char *text, const char *const *choices, size_t count,
                    unsigned allowed)
{
    char list[256] = "";
    for (size_t i = 0; i < count; i++) {
        if (!(allowed & 1U << i))
            continue;
        if (is_word(text, choices[i]))
            return i;
        size_t length = strlen(list);
        snprintf(list + length, sizeof(list) - length, "%s%s", length ? ", " : "", choices[i]);
    }
    misuse("unknown %s '%s'; choose from %s", what, text, list);
}
