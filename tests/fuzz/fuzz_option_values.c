/* What may follow an option. Each value is either refused or within its bounds. */
#include "../../src/cli/values.h"
#include "fuzz.h"

#include <setjmp.h>

static jmp_buf refused;

/* The exit would follow, and the line would be freed. */
static void escape(const char *line)
{
    free((char *)line);
    longjmp(refused, 1);
}

static void take_time(struct options *options, const char *text)
{
    uint64_t time_ns = parse_time_ns("-i", text, MIN_INTERVAL_NS, MAX_INTERVAL_NS);
    assert(time_ns >= MIN_INTERVAL_NS && time_ns <= MAX_INTERVAL_NS);
}

static void take_count(struct options *options, const char *text)
{
    uint64_t count = parse_count("-n", text, UINT32_MAX);
    assert(count >= 1 && count <= UINT32_MAX);
}

static void take_pids(struct options *options, const char *text)
{
    parse_pids(options, text);
    assert(options->pid_count >= 1 && options->pid_count <= MAX_PIDS);
    for (size_t i = 0; i < options->pid_count; i++)
        assert(options->pids[i] > 0);
}

static void take_choice(struct options *options, const char *text)
{
    static const char *const choices[] = {"json", "jsonl", "backend"};
    size_t choice = parse_choice("--by", text, choices, LENGTH_OF(choices), 1U << 0 | 1U << 2);
    assert(choice != 1 && strcasestr(text, choices[choice]));
}

static void attempt(void (*take)(struct options *, const char *), const char *text)
{
    static struct options options; /* an automatic one would be undefined after the jump */
    options = (struct options){0};
    if (setjmp(refused) == 0)
        take(&options, text);
    options_free(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    divert_remarks(escape);
    char *text = text_of(data, bytes);
    attempt(take_time, text);
    attempt(take_count, text);
    attempt(take_pids, text);
    attempt(take_choice, text);
    free(text);
    return 0;
}
