/* uthash, set up for this project's keys: fixed-size and a multiple of 4 bytes. */
#pragma once

#include "base.h"

#include <string.h>

static inline unsigned table_hash(const void *key, size_t key_bytes)
{
    uint64_t hash = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= key_bytes; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, (const char *)key + at, sizeof(word));
        hash = (hash + word) * UINT64_C(0x9e3779b97f4a7c15);
    }
    return (unsigned)(hash >> 32);
}

#define HASH_FUNCTION(key, key_bytes, hash) ((hash) = table_hash(key, key_bytes))
#define uthash_fatal(message) out_of_memory()

#include <uthash.h>
#include <utlist.h>

#define TABLE_FIND(table, key, found) HASH_FIND(hh, table, &(key), sizeof(key), found)
#define TABLE_ADD(table, key_field, item)                                                          \
    HASH_ADD(hh, table, key_field, sizeof((item)->key_field), item)

/* Empties the table and calls release() on each item. */
#define TABLE_RELEASE(table, release)                                                              \
    do {                                                                                           \
        __typeof__(table) item_ = (table);                                                         \
        HASH_CLEAR(hh, table);                                                                     \
        while (item_) {                                                                            \
            __typeof__(table) next_ = item_->hh.next;                                              \
            release(item_);                                                                        \
            item_ = next_;                                                                         \
        }                                                                                          \
    } while (0)
