#include "record.h"

#include "base.h"

#include <string.h>

void record_send_statement_text(const struct record_sink *sink, __u64 statement_id,
                                const char *text)
{
    size_t length = strnlen(text, STATEMENT_TEXT_BYTES - 1);
    size_t bytes = roundup(sizeof(struct statement_text_record) + length + 1, sizeof(__u64));
    struct statement_text_record *record = xalloc(1, bytes);
    record->head = (struct record){.bytes = (__u16)bytes, .type = RECORD_STATEMENT_TEXT};
    record->statement_id = statement_id;
    memcpy(record->text, text, length);
    record_send(sink, record);
    free(record);
}
