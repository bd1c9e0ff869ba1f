/* The rules and the time budget, on tallies made by hand and at random. */
#include "findings.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#define MS NS_PER_MS

static struct server_record server;
static struct row all;
static const struct snapshot snapshot = {.servers = {&server}, .server_count = 1, .all = &all};

/* A second in which a stream made 1000 reads, and nothing else happened. */
static struct tally quiet_second(enum io_method method)
{
    server = (struct server_record){
        .major_version = 18,
        .settings = {.io_method = method, .io_workers = 3, .block_bytes = 8192}};
    return (struct tally){.n = {.reads = 1000,
                                .read_bytes = UINT64_C(1000) * 8192,
                                .async_reads = 1000,
                                .ahead_reads = 1000,
                                .active_ns = 1000 * MS},
                          .settings = {16, 16, 16}};
}

static void stall(struct tally *tally, enum stall_kind kind, uint64_t stalls, uint64_t asleep_ms)
{
    tally->n.symptoms.by_kind[kind] = (struct stall_sums){stalls, asleep_ms * MS, stalls * 16};
    tally->n.stalls += stalls;
    tally->n.stall_ns += asleep_ms * MS;
}

/* The ids, in order and separated by spaces. */
static const char *diagnosis_of(const struct tally *tally)
{
    static char ids[512];
    struct findings findings;
    findings_diagnose(&findings, &snapshot, tally);
    char *end = ids;
    for (size_t i = 0; i < findings.count; i++)
        end = stpcpy(stpcpy(end, i ? " " : ""), findings.items[i].id);
    return ids;
}

static void findings_are_ordered_by_cost_and_gated(void **state)
{
    struct tally tally = quiet_second(IO_METHOD_IO_URING);
    stall(&tally, STALL_BACKWARD, 100, 50);
    assert_string_equal(diagnosis_of(&tally), "healthy");
    stall(&tally, STALL_UNASKED, 100, 150);
    tally.n.vacuum_delay_ns = 400 * MS;
    assert_string_equal(diagnosis_of(&tally), "write-bound no-prefetch");
}

static void stalls_at_a_ceiling_go_to_one_cause(void **state)
{
    struct tally tally = quiet_second(IO_METHOD_WORKER);
    stall(&tally, STALL_AT_CEILING, 200, 600);
    tally.n.symptoms.service_ns = 1000 * MS;
    tally.n.symptoms.gauged_reads = 1000;
    assert_string_equal(diagnosis_of(&tally), "limit-bound");
    tally.n.symptoms.split_reads = 1000;
    assert_string_equal(diagnosis_of(&tally), "uncombined");
    tally.n.symptoms.full_pool_ns = 3000 * MS;
    assert_string_equal(diagnosis_of(&tally), "workers-saturated");
    tally.n.symptoms.slowed_reads = 900;
    assert_string_equal(diagnosis_of(&tally), "device-bound");
}

static void a_wait_for_the_cpu_does_not_hide_a_cause(void **state)
{
    struct tally tally = quiet_second(IO_METHOD_IO_URING);
    stall(&tally, STALL_UNASKED, 500, 80);
    tally.n.runqueue_ns = 800 * MS;
    assert_string_equal(diagnosis_of(&tally), "no-prefetch");
}

static void unknown_figures_withhold_the_diagnosis(void **state)
{
    static const uint32_t gaps[] = {GAP_READ_PROBES, GAP_HANDLE_LAYOUT, GAP_WAIT_EVENTS};
    for (size_t i = 0; i < LENGTH_OF(gaps); i++) {
        struct tally tally = quiet_second(IO_METHOD_IO_URING);
        tally.gaps = gaps[i];
        assert_string_equal(diagnosis_of(&tally), "insufficient-data");
        assert_true(isnan(time_budget_of(&tally).hidden_from_explain_ms));
    }
    assert_string_equal(diagnosis_of(&(struct tally){0}), "insufficient-data");
}

static uint64_t any_size(unsigned *seed)
{
    return (uint64_t)rand_r(seed) << 9 >> rand_r(seed) % 44;
}

static void assert_whole_sentences(const char *text, size_t capacity)
{
    assert_in_range(strlen(text), 1, capacity - 2);
    assert_null(strstr(text, " nan"));
}

static void any_tally_gives_whole_texts_and_a_budget_that_adds_up(void **state)
{
    for (unsigned round = 0, seed = 1; round < 50000; round++) {
        struct tally tally = quiet_second(round % 3);
        server.settings.io_direct_flags = rand_r(&seed) % 2;
        tally.settings.effective_io_concurrency = (__s16)(rand_r(&seed) % 2);
        tally.gaps = rand_r(&seed) % 2 ? GAP_DEVICE_OWNER : 0;
        for (size_t i = 0; i < sizeof(tally.n) / sizeof(uint64_t); i++)
            ((uint64_t *)&tally.n)[i] = any_size(&seed);

        struct findings findings;
        findings_diagnose(&findings, &snapshot, &tally);
        assert_in_range(findings.count, 1, FINDING_KINDS);
        double cost_ms = 0;
        for (const struct finding *at = findings.items; at < findings.items + findings.count;
             at++) {
            assert_whole_sentences(at->summary, sizeof(at->summary));
            assert_whole_sentences(at->evidence, sizeof(at->evidence));
            assert_whole_sentences(at->advice, sizeof(at->advice));
            cost_ms += strcmp(at->id, "write-bound") != 0 && at->cost_ms > 0 ? at->cost_ms : 0;
        }
        assert_true(cost_ms <= 1.000001 * (double)(tally.n.stall_ns + tally.n.submit_ns) / MS);

        struct time_budget budget = time_budget_of(&tally);
        double sum_ms = 0;
        for (size_t part = 0; part < BUDGET_PARTS; part++)
            sum_ms += budget.part_ms[part];
        assert_true(fabs(sum_ms - (double)tally.n.active_ns / MS) < 0.001);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(findings_are_ordered_by_cost_and_gated),
        cmocka_unit_test(stalls_at_a_ceiling_go_to_one_cause),
        cmocka_unit_test(a_wait_for_the_cpu_does_not_hide_a_cause),
        cmocka_unit_test(unknown_figures_withhold_the_diagnosis),
        cmocka_unit_test(any_tally_gives_whole_texts_and_a_budget_that_adds_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
