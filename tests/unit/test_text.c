/* Text from outside: statements, USDT arguments, and what is shown to people. */
#include "display.h"
#include "postgres.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void assert_turns_into(char *(*transform)(const char *), const char *const (*cases)[2],
                              size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *result = transform(cases[i][0]);
        assert_string_equal(result, cases[i][1]);
        free(result);
    }
}

static void literals_and_comments_are_removed(void **state)
{
    static const char *const cases[][2] = {
        {"SELECT  a1,\n\t\"b 2\" FROM t WHERE c=$1", "SELECT a1, \"b 2\" FROM t WHERE c=$1"},
        {"SELECT 1, -2.5e3, 'x', E'\\'', $a$y$a$, B'1', X'f', U&'z'",
         "SELECT ?, -?, ?, ?, ?, ?, ?, ?"},
        {"/* a /* b */ c */ SELECT/**/x -- d", "SELECT x"},
        {"SELECT 'one'\n'two' AS joined", "SELECT ? AS joined"},
        {"DO $$ BEGIN PERFORM 'secret'; END $$", "DO ?"},
        {"EXPLAIN (IO) MERGE GRAPH_TABLE 7", "EXPLAIN (IO) MERGE GRAPH_TABLE ?"},
        {"SELECT \xc3\xa9\xc3\xa9, 'a', 'cut in the midd", "SELECT \xc3\xa9\xc3\xa9, ? ..."},
        {"SELECT x /* cut in the midd", "SELECT x ..."},
        {"SELECT 'it\\'s secret, it\\'s'", "SELECT ? ..."},
        {"'", "..."},
        {"", ""},
    };
    assert_turns_into(statement_without_literals, cases, LENGTH_OF(cases));
}

static void hostile_text_becomes_inert(void **state)
{
    static const char *const cases[][2] = {
        {"a\033[2J\tb\nc", "a?[2J b c"},
        {"\xe6\x97\xa5\xf0\x9f\x90\x98", "\xe6\x97\xa5\xf0\x9f\x90\x98"},
        {"\xc2\x9b|\xc0\x80|\xed\xa0\x80|\xff|\xe6\x97", "?|??|???|?|??"},
    };
    assert_turns_into(inert_text, cases, LENGTH_OF(cases));
}

static void values_fit_a_narrow_column(void **state)
{
    assert_string_equal(display_value(NAN, UNIT_COUNT).text, "-");
    assert_string_equal(display_value(999, UNIT_COUNT).text, "999");
    assert_string_equal(display_value(12345, UNIT_COUNT).text, "12.3k");
    assert_string_equal(display_value(1.5 * 1024 * 1024, UNIT_BYTES).text, "1.5MB");
    assert_string_equal(display_value(0.24, UNIT_MILLISECONDS).text, "240us");
    assert_string_equal(display_value(0.974, UNIT_RATIO).text, "97%");
}

static void usdt_arguments_that_libbpf_refuses_cost_only_themselves(void **state)
{
    struct usdt_note note;
#ifdef __aarch64__
    usdt_parse_arguments("-4@[sp, 80] 4@x3 -4@[x0, #:lo12:MyProcNumber] 1@1", &note);
    const int displacement = 80;
#else
    usdt_parse_arguments("-4@-80(%rbp) 4@%r12d -4@MyProcNumber(%rip) 1@$1", &note);
    const int displacement = -80;
#endif
    assert_int_equal(note.argument_count, 4);
    assert_int_equal(note.arguments[0].kind, ARGUMENT_MEMORY);
    assert_int_equal(note.arguments[0].value, displacement);
    assert_int_equal(note.arguments[1].kind, ARGUMENT_REGISTER);
    assert_int_equal(note.arguments[1].base_register, 3 * 8);
    assert_int_equal(note.arguments[2].bytes, 0);
    assert_int_equal(note.arguments[3].kind, ARGUMENT_CONSTANT);
    assert_int_equal(note.arguments[3].value, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_and_comments_are_removed),
        cmocka_unit_test(hostile_text_becomes_inert),
        cmocka_unit_test(values_fit_a_narrow_column),
        cmocka_unit_test(usdt_arguments_that_libbpf_refuses_cost_only_themselves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
