/* Statement text, which a server cuts off anywhere. */
#include "fuzz.h"
#include "postgres.h"

#define SECRET "hunter2"

static void assert_hidden(const char *opening, const char *rest)
{
    char *text = xformat("%s" SECRET "%s", opening, rest);
    char *clean = statement_without_literals(text);
    assert(strstr(clean, SECRET) == NULL);
    free(clean);
    free(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const char *const openings[] = {"SELECT '", "é E'", "U&'", "$a$", "x /*", "--"};
    char *text = text_of(data, bytes);
    free(statement_without_literals(text));
    if (!strstr(text, SECRET))
        assert_hidden(openings[bytes % LENGTH_OF(openings)], text);
    free(text);
    return 0;
}
