#include "messages.h"

#include "base.h"

#include <string.h>

#define MESSAGE_LIFE_NS (8 * NS_PER_SECOND)
#define REMARKS_KEPT 16

static char *kept[REMARKS_KEPT];
static size_t kept_count;
static char current[1024];
static uint64_t expires_ns;

void messages_hint(const char *text)
{
    COPY_TEXT(current, text);
    expires_ns = monotonic_ns() + MESSAGE_LIFE_NS;
}

static void keep_remark(const char *line)
{
    messages_hint(line);
    for (size_t i = 0; i < kept_count; i++) {
        if (strcmp(kept[i], line) == 0)
            return;
    }
    /* The first remarks tell why, and the last how it ended. */
    if (kept_count == REMARKS_KEPT)
        free(kept[--kept_count]);
    kept[kept_count++] = xstrdup(line);
}

void messages_begin(void)
{
    divert_remarks(keep_remark);
}

void messages_end(void)
{
    divert_remarks(NULL);
    for (size_t i = 0; i < kept_count; i++) {
        remark("%s", kept[i]);
        free(kept[i]);
    }
    kept_count = 0;
}

const char *messages_current(void)
{
    return monotonic_ns() < expires_ns ? current : NULL;
}

void messages_dismiss(void)
{
    expires_ns = 0;
}
