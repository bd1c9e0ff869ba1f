#include "texts.h"

#include "postgres.h"
#include "snapshot.h"
#include "table.h"

#include <ctype.h>

#define SHAPES_CACHED 4096

struct sent_text {
    uint64_t statement_id;
    UT_hash_handle hh;
};

struct texts {
    const struct record_sink *sink;
    bool keep_literals;
    struct sent_text *sent;
    /* Scanning takes microseconds, too long for each of 50,000 statements a second. */
    struct {
        uint64_t shape;
        uint64_t statement_id;
    } cache[SHAPES_CACHED];
};

struct texts *texts_new(bool keep_literals, const struct record_sink *sink)
{
    struct texts *texts = xalloc(1, sizeof(*texts));
    texts->sink = sink;
    texts->keep_literals = keep_literals;
    return texts;
}

void texts_free(struct texts *texts)
{
    if (texts)
        TABLE_RELEASE(texts->sent, free);
    free(texts);
}

static bool continues_name(unsigned char character)
{
    return isalnum(character) || character == '_' || character == '$' || character >= 0x80;
}

/* FNV-1a, never 0. With numbers_alike, texts that differ only in their numbers hash alike. */
static uint64_t hash_text(const char *text, bool numbers_alike)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    unsigned char previous = ' ';
    for (const unsigned char *at = (const unsigned char *)text; *at; previous = *at++) {
        unsigned char character = *at;
        if (numbers_alike && isdigit(character) && !continues_name(previous)) {
            character = '0';
            while (isdigit(at[1]))
                at++;
        }
        hash = (hash ^ character) * UINT64_C(0x100000001b3);
    }
    return hash ? hash : 1;
}

/* One text past the model's limit is still sent, since that opens the row for all others. */
static uint64_t announce(struct texts *texts, const char *text)
{
    if (*text == '\0')
        return 0;
    uint64_t statement_id = hash_text(text, false);
    struct sent_text *sent;
    TABLE_FIND(texts->sent, statement_id, sent);
    if (!sent && HASH_COUNT(texts->sent) <= MAX_STATEMENT_ROWS) {
        sent = xalloc(1, sizeof(*sent));
        sent->statement_id = statement_id;
        TABLE_ADD(texts->sent, statement_id, sent);
        record_send_statement_text(texts->sink, statement_id, text);
    }
    return statement_id;
}

static uint64_t statement_id_of(struct texts *texts, const char *text)
{
    if (texts->keep_literals)
        return announce(texts, text);

    /* Inside a quoted name a number is part of the name. */
    uint64_t shape = hash_text(text, !strchr(text, '"'));
    size_t slot = (shape >> 32) % SHAPES_CACHED;
    if (texts->cache[slot].shape != shape) {
        char *clean = statement_without_literals(text);
        texts->cache[slot].shape = shape;
        texts->cache[slot].statement_id = announce(texts, clean);
        free(clean);
    }
    return texts->cache[slot].statement_id;
}

void texts_send_sample(struct texts *texts, const struct raw_sample *raw)
{
    struct sample_record sample = raw->sample;
    sample.head.bytes = sizeof(sample);
    sample.statement_id = statement_id_of(texts, raw->text);
    record_send(texts->sink, &sample);
}
