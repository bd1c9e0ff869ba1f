/* Only libpg_query's scanner is used: its parser rejects new syntax, its normaliser misses some. */
#include "postgres.h"
#include "tokens.h"

#include <stdio.h>
#include <string.h>

#define MAX_RESCANS 8

/* Scans the longest start of the text that can be scanned, and cuts the text there. */
static struct tokens scan_start(char *text, bool *cut)
{
    for (int attempt = 0; attempt < MAX_RESCANS; attempt++) {
        struct tokens tokens = tokens_scan(text);
        if (tokens.items)
            return tokens;
        size_t length = strlen(text);
        if (length > 0)
            text[MIN((size_t)MAX(tokens.error_position, 1) - 1, length - 1)] = '\0';
        *cut = true;
    }
    return (struct tokens){0};
}

/* With standard_conforming_strings off, such a literal goes on where the scanner ends it. */
static bool may_continue(const char *start, const char *end)
{
    size_t backslashes = 0;
    for (const char *at = end - 2; at > start && *at == '\\'; at--)
        backslashes++;
    return backslashes % 2 == 1 && *start == '\'';
}

/* Returns false if it had to stop early. */
static bool write_tokens(FILE *out, const char *text, const struct tokens *tokens)
{
    size_t length = strlen(text), previous_end = 0;
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *token = &tokens->items[i];
        size_t start = MIN(token->start, length);
        size_t limit = i + 1 < tokens->count ? tokens->items[i + 1].start : length;
        size_t end = MAX(start, MIN(token->end, MIN(limit, length)));
        if (token->kind == TOKEN_COMMENT)
            continue;

        if (previous_end > 0 && start > previous_end)
            fputc(' ', out);
        if (token->kind != TOKEN_OTHER)
            fputc('?', out);
        else
            fwrite(text + start, 1, end - start, out);
        previous_end = end;
        if (token->kind == TOKEN_STRING && may_continue(text + start, text + end))
            return i + 1 == tokens->count;
    }
    return true;
}

char *statement_without_literals(const char *text)
{
    char *result = NULL;
    size_t result_bytes;
    FILE *out = open_memstream(&result, &result_bytes);
    if (!out)
        out_of_memory();

    bool cut = false;
    char *scanned = xstrdup(text);
    struct tokens tokens = scan_start(scanned, &cut);
    cut |= !write_tokens(out, scanned, &tokens);
    free(tokens.items);
    if (cut)
        fputs(ftell(out) > 0 ? " ..." : "...", out);
    free(scanned);
    if (fclose(out) != 0)
        out_of_memory();
    return result;
}
