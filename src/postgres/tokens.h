/* libpg_query's scanner, whose interface changed in its version 18.1. */
#pragma once

#include "base.h"

enum token_kind {
    TOKEN_OTHER,
    TOKEN_COMMENT,
    TOKEN_STRING,
    TOKEN_OTHER_CONSTANT
};

struct token {
    size_t start;
    size_t end;
    enum token_kind kind;
};

struct tokens {
    struct token *items; /* NULL after an error; the caller frees it */
    size_t count;
    int error_position; /* in characters, from 1; 0 if unknown */
};

struct tokens tokens_scan(const char *text);
