/* Untrusted text on its way to a terminal, judged by the C library's own decoder. */
#include "display.h"
#include "fuzz.h"

#include <locale.h>
#include <wchar.h>
#include <wctype.h>

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    const char *locale = setlocale(LC_CTYPE, "C.UTF-8");
    assert(locale);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    char *text = text_of(data, bytes), *inert = inert_text(text);
    mbstate_t state = {0};
    for (size_t at = 0, left = strlen(inert); left > 0;) {
        wchar_t character;
        size_t length = mbrtowc(&character, inert + at, left, &state);
        assert(length <= left && !iswcntrl((wint_t)character));
        at += length;
        left -= length;
    }
    free(inert);
    free(text);
    return 0;
}
