/* Only libpg_query's scanner is used: its parser rejects new syntax, its normaliser misses some. */
#include "postgres.h"

#include <pg_query.h>
#include <pg_query/pg_query.pb-c.h>
#include <stdio.h>
#include <string.h>

#define MAX_RESCANS 8

static bool is_constant(PgQuery__Token token)
{
    return token == PG_QUERY__TOKEN__SCONST || token == PG_QUERY__TOKEN__USCONST ||
           token == PG_QUERY__TOKEN__BCONST || token == PG_QUERY__TOKEN__XCONST ||
           token == PG_QUERY__TOKEN__ICONST || token == PG_QUERY__TOKEN__FCONST;
}

/* Scans the longest start of the text that can be scanned, and cuts the text there. */
static PgQuery__ScanResult *scan_start(char *text, bool *cut)
{
    for (int attempt = 0; attempt < MAX_RESCANS; attempt++) {
        PgQueryScanResult result = pg_query_scan(text);
        PgQuery__ScanResult *tokens = NULL;
        size_t length = strlen(text);
        if (!result.error)
            tokens = pg_query__scan_result__unpack(NULL, result.pbuf.len,
                                                   (const uint8_t *)result.pbuf.data);
        else if (length > 0)
            text[MIN((size_t)MAX(result.error->cursorpos, 1) - 1, length - 1)] = '\0';
        pg_query_free_scan_result(result);
        if (tokens)
            return tokens;
        *cut = true;
    }
    return NULL;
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
static bool write_tokens(FILE *out, const char *text, const PgQuery__ScanResult *scan)
{
    size_t length = strlen(text), previous_end = 0;
    for (size_t i = 0; i < scan->n_tokens; i++) {
        const PgQuery__ScanToken *token = scan->tokens[i];
        size_t start = MIN((size_t)token->start, length);
        size_t limit = i + 1 < scan->n_tokens ? (size_t)scan->tokens[i + 1]->start : length;
        size_t end = MAX(start, MIN((size_t)token->end, MIN(limit, length)));
        if (token->token == PG_QUERY__TOKEN__SQL_COMMENT ||
            token->token == PG_QUERY__TOKEN__C_COMMENT)
            continue;

        if (previous_end > 0 && start > previous_end)
            fputc(' ', out);
        if (is_constant(token->token))
            fputc('?', out);
        else
            fwrite(text + start, 1, end - start, out);
        previous_end = end;
        if (token->token == PG_QUERY__TOKEN__SCONST && may_continue(text + start, text + end))
            return i + 1 == scan->n_tokens;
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
    PgQuery__ScanResult *scan = scan_start(scanned, &cut);
    if (scan) {
        cut |= !write_tokens(out, scanned, scan);
        pg_query__scan_result__free_unpacked(scan, NULL);
    }
    if (cut)
        fputs(ftell(out) > 0 ? " ..." : "...", out);
    free(scanned);
    if (fclose(out) != 0)
        out_of_memory();
    return result;
}
