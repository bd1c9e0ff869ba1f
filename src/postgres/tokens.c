#include "tokens.h"

#include <pg_query.h>

#ifdef PG_QUERY_SCAN_TOKENS_H
#define SCANNED(name) PG_QUERY_TOKEN_##name
#else
#include <pg_query/pg_query.pb-c.h>
#define SCANNED(name) PG_QUERY__TOKEN__##name
#endif

static void add(struct tokens *tokens, int scanned, int start, int end)
{
    enum token_kind kind = TOKEN_OTHER;
    if (scanned == SCANNED(SQL_COMMENT) || scanned == SCANNED(C_COMMENT))
        kind = TOKEN_COMMENT;
    else if (scanned == SCANNED(SCONST))
        kind = TOKEN_STRING;
    else if (scanned == SCANNED(USCONST) || scanned == SCANNED(BCONST) ||
             scanned == SCANNED(XCONST) || scanned == SCANNED(ICONST) || scanned == SCANNED(FCONST))
        kind = TOKEN_OTHER_CONSTANT;
    tokens->items[tokens->count++] = (struct token){(size_t)start, (size_t)end, kind};
}

#ifdef PG_QUERY_SCAN_TOKENS_H

struct tokens tokens_scan(const char *text)
{
    PgQueryScanTokensResult result = pg_query_scan_tokens(text);
    struct tokens tokens = {.error_position = result.error ? result.error->cursorpos : 0};
    if (!result.error) {
        tokens.items = xalloc((size_t)result.n_tokens, sizeof(struct token));
        for (int i = 0; i < result.n_tokens; i++)
            add(&tokens, result.tokens[i].token, result.tokens[i].start, result.tokens[i].end);
    }
    pg_query_free_scan_tokens_result(result);
    return tokens;
}

#else

struct tokens tokens_scan(const char *text)
{
    PgQueryScanResult result = pg_query_scan(text);
    struct tokens tokens = {.error_position = result.error ? result.error->cursorpos : 0};
    const uint8_t *message = (const uint8_t *)result.pbuf.data;
    PgQuery__ScanResult *scan =
        result.error ? NULL : pg_query__scan_result__unpack(NULL, result.pbuf.len, message);
    if (scan) {
        tokens.items = xalloc(scan->n_tokens, sizeof(struct token));
        for (size_t i = 0; i < scan->n_tokens; i++)
            add(&tokens, scan->tokens[i]->token, scan->tokens[i]->start, scan->tokens[i]->end);
        pg_query__scan_result__free_unpacked(scan, NULL);
    }
    pg_query_free_scan_result(result);
    return tokens;
}

#endif
