/* The assembler operands in a USDT note. */
#include "fuzz.h"
#include "postgres.h"

#include <sys/user.h>

static bool is_register(size_t offset)
{
    return offset % sizeof(uint64_t) == 0 && offset < sizeof(struct user_regs_struct);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = text_of(data, bytes);
    struct usdt_note note;
    usdt_parse_arguments(text, &note);
    for (size_t i = 0; i < note.argument_count; i++) {
        const struct usdt_argument *argument = &note.arguments[i];
        assert(argument->bytes <= sizeof(uint64_t) && powerof2(argument->bytes));
        assert(argument->bytes == 0 ||
               (is_register(argument->base_register) && is_register(argument->index_register)));
    }
    free(text);
    return 0;
}
