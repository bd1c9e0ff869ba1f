/* The outputs' own number formatting, against the C library's. */
#include "fields.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define MOST_DECIMALS 9

static void expect_as_printf(uint64_t units)
{
    uint64_t scale = 1;
    for (unsigned decimals = 0; decimals <= MOST_DECIMALS; decimals++, scale *= 10) {
        char expected[2 * DECIMAL_BYTES];
        size_t length = (size_t)snprintf(expected, sizeof(expected), "%" PRIu64 ".%0*" PRIu64,
                                         units / scale, (int)decimals, units % scale);
        while (expected[length - 1] == '0')
            length--;
        expected[length - (expected[length - 1] == '.')] = '\0';

        char written[DECIMAL_BYTES];
        *append_decimal(written, units, decimals) = '\0';
        assert_string_equal(written, expected);
    }
}

static void decimals_are_exact_around_every_power(void **state)
{
    for (uint64_t base = 2; base <= 10; base++) {
        for (uint64_t power = 1;; power *= base) {
            expect_as_printf(power - 1);
            expect_as_printf(power);
            expect_as_printf(power + 1);
            if (power > UINT64_MAX / base)
                break;
        }
    }
    expect_as_printf(UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(decimals_are_exact_around_every_power)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
