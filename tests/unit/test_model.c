/* The model, fed with records alone: worked examples, then properties of seeded random runs. */
#include "metrics.h"
#include "model.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define PID 7
#define START_US 1000
#define BLOCK_BYTES 8192

/* Plays the kernel's part: it keeps the running totals, also for the records that it drops. */
struct run {
    struct model *model;
    struct totals totals;
    uint64_t now_ns;
    uint64_t asleep_since_ns;
    unsigned seed;
    unsigned drop_percent;
    uint64_t dropped;
};

static unsigned random_below(struct run *run, unsigned limit)
{
    return (unsigned)rand_r(&run->seed) % limit;
}

static void send(struct run *run, void *record, size_t bytes, enum record_type type, uint8_t flags)
{
    *(struct record *)record = (struct record){(__u16)bytes, type, flags, PID, run->now_ns};
    if (type >= RECORD_READ_ADVISED && random_below(run, 100) < run->drop_percent)
        run->dropped++;
    else
        model_apply(run->model, record);
}

#define SEND(run, type, flags, record_struct, ...)                                                 \
    send(run, &(struct record_struct){__VA_ARGS__}, sizeof(struct record_struct), type, flags)

static void pass_us(struct run *run, uint64_t duration_us)
{
    run->now_ns += duration_us * NS_PER_US;
    run->totals.active_ns += duration_us * NS_PER_US;
}

static void sample(struct run *run, uint8_t flags)
{
    SEND(run, RECORD_SAMPLE, flags, sample_record, .totals = run->totals);
}

static struct run begin(unsigned seed)
{
    struct run run = {model_new(NULL, NULL), .now_ns = START_US * NS_PER_US, .seed = seed};
    SEND(&run, RECORD_WINDOW, 0, window_record, .unix_time_ns = 0);
    SEND(&run, RECORD_SERVER, 0, server_record, .settings.block_bytes = BLOCK_BYTES);
    sample(&run, 0);
    return run;
}

static void describe_read(struct run *run, enum record_type type, uint64_t id, uint64_t block,
                          uint8_t flags)
{
    SEND(run, type, flags, read_record, .read_id = id, .offset = block * BLOCK_BYTES,
         .bytes = BLOCK_BYTES, .relation = {5, 100});
}

static void submit(struct run *run, uint64_t id, uint64_t block, uint8_t flags)
{
    describe_read(run, RECORD_READ_SUBMITTED, id, block, flags);
    run->totals.reads++;
    run->totals.read_bytes += BLOCK_BYTES;
}

static void progress(struct run *run, enum record_type type, uint64_t id, uint8_t flags)
{
    SEND(run, type, flags, progress_record, .read_id = id);
}

static void fall_asleep(struct run *run, enum sleep_place place)
{
    run->asleep_since_ns = run->now_ns;
    SEND(run, RECORD_SLEEP, place, record, .pid = PID);
}

static void wake(struct run *run, uint64_t read_id, uint32_t owner_pid)
{
    uint64_t asleep_ns = run->now_ns - run->asleep_since_ns;
    run->totals.stall_ns += asleep_ns;
    SEND(run, RECORD_WAKE, 0, wake_record, .asleep_ns = asleep_ns,
         .stall_total_ns = run->totals.stall_ns, .read_id = read_id, .owner_pid = owner_pid);
}

static void sleep_us(struct run *run, enum sleep_place place, uint64_t duration_us)
{
    fall_asleep(run, place);
    pass_us(run, duration_us);
    wake(run, 0, 0);
}

static const struct row *close_interval(struct run *run, bool last)
{
    if (run->dropped)
        SEND(run, RECORD_LOSS, 0, loss_record, .events = run->dropped);
    run->dropped = 0;
    sample(run, 0);
    SEND(run, RECORD_TICK, 0, tick_record, .own_cpu_ns = 0);
    model_close_interval(run->model, last);
    return model_snapshot(run->model)->all;
}

#define assert_metric(tally, id, expected) assert_float_equal(metric_of(id, tally), expected, 1e-6)

static void depth_is_weighted_by_time(void **state)
{
    struct run run = begin(0);
    submit(&run, 1, 0, 0);
    pass_us(&run, 10);
    submit(&run, 2, 1, 0);
    pass_us(&run, 30);
    progress(&run, RECORD_READ_DONE, 1, 0);
    progress(&run, RECORD_READ_DONE, 2, READ_FROM_OS_CACHE);
    pass_us(&run, 60);

    const struct tally *total = &close_interval(&run, true)->total;
    assert_metric(total, METRIC_DEPTH_AVG, 0.7);
    assert_metric(total, METRIC_DEPTH_MAX, 2);
    assert_int_equal(tally_ns_at_depth(total, 0), 60 * NS_PER_US);
    assert_metric(total, METRIC_PREFETCH_HIT_RATIO, 1);
    assert_metric(total, METRIC_OS_CACHE_HIT_RATIO, 0.5);
    assert_metric(total, METRIC_FORWARD_RATIO, 0.5);
    assert_true(isnan(metric_of(METRIC_STALL_P50_US, total)));
    model_free(run.model);
}

static void several_sleeps_for_one_read_are_one_stall(void **state)
{
    struct run run = begin(0);
    submit(&run, 1, 0, 0);
    submit(&run, 2, 50, 0);
    sleep_us(&run, SLEEP_ON_OWN_RING, 100);
    progress(&run, RECORD_READ_DONE, 2, 0);
    sleep_us(&run, SLEEP_ON_OWN_RING, 200);
    progress(&run, RECORD_READ_DONE, 1, 0);

    const struct tally *total = &close_interval(&run, true)->total;
    assert_metric(total, METRIC_STALLS, 1);
    assert_metric(total, METRIC_STALL_MS, 0.3);
    assert_metric(total, METRIC_DEPTH_AT_STALL_AVG, 2);
    assert_metric(total, METRIC_PREFETCH_HIT_RATIO, 0.5);
    model_free(run.model);
}

static void a_synchronous_read_is_a_hit_only_if_announced(void **state)
{
    struct run run = begin(0);
    describe_read(&run, RECORD_READ_ADVISED, 0, 9, 0);
    for (uint64_t block = 9; block >= 6; block--) {
        submit(&run, 1, block, READ_SYNCHRONOUS);
        progress(&run, RECORD_READ_DONE, 1, READ_FROM_OS_CACHE);
    }
    const struct tally *total = &close_interval(&run, true)->total;
    assert_metric(total, METRIC_PREFETCH_HIT_RATIO, 0.25);
    assert_metric(total, METRIC_BACKWARD_RATIO, 0.75);
    model_free(run.model);
}

static void a_workers_read_is_queued_then_blamed_by_name(void **state)
{
    struct run run = begin(0);
    submit(&run, 1, 0, READ_QUEUED);
    submit(&run, 2, 50, READ_QUEUED);
    progress(&run, RECORD_READ_STARTED, 2, READ_SYNCHRONOUS);
    pass_us(&run, 40);
    progress(&run, RECORD_READ_STARTED, 1, 0);
    progress(&run, RECORD_READ_DONE, 1, 0);
    /* The worker is still checking the page of a read that has already returned. */
    fall_asleep(&run, SLEEP_ON_COMPLETION);
    pass_us(&run, 5);
    wake(&run, 1, PID);
    fall_asleep(&run, SLEEP_ON_COMPLETION);
    pass_us(&run, 20);
    wake(&run, 77, PID + 1);

    const struct tally *total = &close_interval(&run, true)->total;
    assert_metric(total, METRIC_ASYNC_READS, 1);
    assert_metric(total, METRIC_SYNC_READS, 1);
    assert_metric(total, METRIC_WORKER_QUEUE_MS, 0.04);
    assert_metric(total, METRIC_STALLS, 2);
    assert_metric(total, METRIC_PREFETCH_HIT_RATIO, 0);
    assert_int_equal(total->n.foreign_stall_ns, 20 * NS_PER_US);
    assert_int_equal(total->foreign_owner_pid, PID + 1);
    model_free(run.model);
}

static void a_stall_still_going_on_at_the_end_counts(void **state)
{
    struct run run = begin(0);
    fall_asleep(&run, SLEEP_ON_OWN_RING);
    pass_us(&run, 500);
    run.totals.stall_ns = 500 * NS_PER_US;
    const struct tally *total = &close_interval(&run, true)->total;
    assert_metric(total, METRIC_STALLS, 1);
    assert_metric(total, METRIC_STALL_MS, 0.5);
    model_free(run.model);
}

#define RANDOM_IDS 24

static void take_random_step(struct run *run, bool in_flight[RANDOM_IDS + 1])
{
    unsigned id = 1 + random_below(run, RANDOM_IDS);
    pass_us(run, random_below(run, 50));
    if (random_below(run, 5) == 0) {
        sleep_us(run, random_below(run, SLEEP_ON_OTHERS_READ + 1), random_below(run, 300));
    } else if (in_flight[id]) {
        progress(run, RECORD_READ_STARTED, id, 0);
        progress(run, RECORD_READ_DONE, id, 0);
        in_flight[id] = false;
    } else {
        submit(run, id, random_below(run, 1000), (uint8_t)random_below(run, READ_QUEUED + 1));
        in_flight[id] = true;
    }
}

static void assert_consistent(const struct tally *tally)
{
    uint64_t time_ns = 0, area_ns = 0;
    for (uint32_t depth = 0; depth <= tally->depth_max; depth++) {
        time_ns += tally_ns_at_depth(tally, depth);
        area_ns += depth * tally_ns_at_depth(tally, depth);
    }
    /* A depth that went below zero would wrap, and show here. */
    assert_in_range(tally->depth_max, 0, RANDOM_IDS);
    assert_int_equal(time_ns, tally->n.active_ns);
    assert_int_equal(area_ns, tally->n.depth_area_ns);
    assert_int_equal(histogram_sum(&tally->stalls), tally->n.stalls);
}

static void check_random_run(unsigned seed, unsigned drop_percent)
{
    struct run run = begin(seed);
    run.drop_percent = drop_percent;
    bool in_flight[RANDOM_IDS + 1] = {false};
    uint64_t reads_in_intervals = 0;
    for (int interval = 0; interval < 20; interval++) {
        for (unsigned steps = random_below(&run, 200); steps > 0; steps--)
            take_random_step(&run, in_flight);
        const struct row *all = close_interval(&run, false);
        assert_consistent(&all->interval);
        reads_in_intervals += all->interval.n.reads;
    }

    run.drop_percent = 0;
    for (unsigned id = 1; id <= RANDOM_IDS; id++) {
        progress(&run, RECORD_READ_STARTED, id, 0);
        progress(&run, RECORD_READ_DONE, id, 0);
    }
    reads_in_intervals += close_interval(&run, false)->interval.n.reads;
    pass_us(&run, 100);
    const struct row *all = close_interval(&run, true);
    assert_int_equal(all->interval.depth_max, 0);
    assert_consistent(&all->total);
    assert_int_equal(reads_in_intervals, run.totals.reads);
    assert_int_equal(all->total.n.read_bytes, run.totals.read_bytes);
    assert_int_equal(all->total.n.stall_ns, run.totals.stall_ns);
    assert_int_equal(all->total.n.active_ns, run.totals.active_ns);
    assert_int_equal((all->total.gaps & GAP_LOST_EVENTS) != 0, drop_percent > 0);
    if (drop_percent == 0)
        assert_int_equal(histogram_sum(&all->total.latencies), run.totals.reads);
    model_free(run.model);
}

static void random_runs_stay_consistent(void **state)
{
    for (unsigned seed = 1; seed <= 300; seed++)
        check_random_run(seed, 0);
}

static void totals_stay_exact_after_dropped_records(void **state)
{
    for (unsigned seed = 1; seed <= 300; seed++)
        check_random_run(seed, 1 + seed % 90);
}

static void percentiles_are_within_three_percent(void **state)
{
    for (uint64_t duration_ns = 100; duration_ns < 1000 * NS_PER_SECOND;
         duration_ns += duration_ns / 37) {
        struct histogram histogram = {0};
        histogram_add(&histogram, duration_bin(duration_ns / 3), 40);
        histogram_add(&histogram, duration_bin(duration_ns), 20);
        histogram_add(&histogram, duration_bin(duration_ns * 3), 40);
        assert_float_equal(duration_percentile_ns(&histogram, 0.5) / (double)duration_ns, 1, 0.03);

        struct bucket buckets[MAX_DURATION_BUCKETS];
        size_t count = duration_buckets(&histogram, buckets);
        double sum = 0;
        for (size_t i = 0; i < count; i++)
            sum += buckets[i].weight;
        assert_float_equal(sum, 100, 0);
        assert_true(buckets[count - 1].high * NS_PER_US > (double)duration_ns * 3);
        assert_true(buckets[count - 1].low * NS_PER_US <= (double)duration_ns * 3);
        histogram_free(&histogram);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(depth_is_weighted_by_time),
        cmocka_unit_test(several_sleeps_for_one_read_are_one_stall),
        cmocka_unit_test(a_synchronous_read_is_a_hit_only_if_announced),
        cmocka_unit_test(a_workers_read_is_queued_then_blamed_by_name),
        cmocka_unit_test(a_stall_still_going_on_at_the_end_counts),
        cmocka_unit_test(random_runs_stay_consistent),
        cmocka_unit_test(totals_stay_exact_after_dropped_records),
        cmocka_unit_test(percentiles_are_within_three_percent),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
