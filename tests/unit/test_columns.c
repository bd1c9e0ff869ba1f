/* Packing loses nothing, whatever the records hold, and unpacking survives any damage. */
#include "../../src/capture/columns.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

static uint64_t records[CAPTURE_FRAME_BYTES / sizeof(uint64_t)];
static uint64_t unpacked[LENGTH_OF(records)];
static _Alignas(uint64_t) uint8_t frame[MAX_PACKED_BYTES];
static size_t frame_bytes;

static void append_piece(void *context, const void *piece, size_t bytes)
{
    assert_in_range(frame_bytes + bytes, 0, sizeof(frame));
    memcpy(frame + frame_bytes, piece, bytes);
    frame_bytes += bytes;
}

static uint64_t random_word(unsigned *seed)
{
    return (uint64_t)rand_r(seed) << 42 ^ (uint64_t)rand_r(seed) << 21 ^ (uint64_t)rand_r(seed);
}

/* Of any type and size, or else all with the given head. Returns their size. */
static size_t make_records(unsigned seed, size_t most_bytes, const struct record *only)
{
    static const uint16_t sizes[] = {16, 24, 32, 40, 48, 184, 360};
    for (size_t at = 0;;) {
        struct record head = {.bytes = sizes[random_word(&seed) % LENGTH_OF(sizes)]};
        head.type = (uint8_t)(random_word(&seed) % (RECORD_TYPE_END + 2));
        if (only)
            head = *only;
        size_t words = head.bytes / sizeof(uint64_t);
        if ((at + words) * sizeof(uint64_t) > most_bytes)
            return at * sizeof(uint64_t);
        head.flags = (uint8_t)random_word(&seed);
        head.pid = (uint32_t)random_word(&seed);
        memcpy(&records[at], &head, sizeof(uint64_t));
        for (size_t word = 1; word < words; word++)
            records[at + word] = random_word(&seed) >> (only ? 0 : random_word(&seed) % 64);
        at += words;
    }
}

static void assert_round_trip(struct columns *columns, size_t bytes)
{
    frame_bytes = 0;
    columns_pack(columns, records, bytes, append_piece, NULL);
    assert_true(columns_are_packed(frame, frame_bytes));
    assert_int_equal(columns_unpack(columns, frame, frame_bytes, unpacked), bytes);
    assert_memory_equal(unpacked, records, bytes);
}

static void records_come_back_unchanged(void **columns)
{
    for (unsigned seed = 0; seed < 200; seed++)
        assert_round_trip(*columns, make_records(seed, seed * seed, NULL));
}

static void a_full_frame_of_noise_fits(void **columns)
{
    const struct record heads[] = {{.bytes = 16, .type = RECORD_SLEEP},
                                   {.bytes = 24, .type = RECORD_READ_DONE},
                                   {.bytes = 184, .type = RECORD_SAMPLE},
                                   {.bytes = 16, .type = RECORD_TYPE_END}};
    for (size_t i = 0; i < LENGTH_OF(heads); i++)
        assert_round_trip(*columns, make_records(1, CAPTURE_FRAME_BYTES, &heads[i]));
}

static void a_cut_frame_is_refused_and_a_changed_one_stays_in_bounds(void **columns)
{
    assert_round_trip(*columns, make_records(7, 20000, NULL));
    for (unsigned seed = 0; seed < 2000; seed++) {
        unsigned state = seed;
        size_t at = random_word(&state) % frame_bytes;
        if (columns_are_packed(frame, at))
            assert_int_equal(columns_unpack(*columns, frame, at, unpacked), -1);
        uint8_t change = (uint8_t)random_word(&state);
        frame[at] ^= change;
        assert_true(columns_unpack(*columns, frame, frame_bytes, unpacked) <= CAPTURE_FRAME_BYTES);
        frame[at] ^= change;
    }
}

int main(void)
{
    struct columns *columns = columns_new();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(records_come_back_unchanged, columns),
        cmocka_unit_test_prestate(a_full_frame_of_noise_fits, columns),
        cmocka_unit_test_prestate(a_cut_frame_is_refused_and_a_changed_one_stays_in_bounds,
                                  columns),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    free(columns);
    return failed;
}
