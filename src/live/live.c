/* kernel.h has a map of this folder. */
#include "names.h"
#include "source.h"
#include "texts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <malloc.h>
#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/utsname.h>
#include <unistd.h>

#define DRAIN_EVERY_NS (50 * NS_PER_MS)
#define LOOK_FOR_MISSES_EVERY_NS NS_PER_SECOND

/* Producers that outrun the drain must not keep keys and signals waiting. */
#define MAX_RECORDS_IN_DRAIN 100000
#define MAX_TICK_ATTEMPTS 20

/* Roughly what an event adds to the process that causes it; see docs/performance.md. */
#define RECORD_COST_NS 700
#define SWITCH_COST_NS 500
#define TRAP_COST_NS 700

struct live {
    struct source source;
    struct record_sink sink;
    struct watch *watch;
    struct probes_bpf *bpf;
    struct texts *texts;
    struct names *names;
    struct ring_buffer *ring;
    int ring_filling_fd;

    size_t drained_records;
    bool ring_has_more;
    uint64_t tick_ns; /* of the latest in the ring */
    uint64_t records_seen;
    uint64_t drained_at_ns;

    /* Running totals, as far as they have been reported. */
    uint64_t lost_events;
    uint64_t missed_events;
    uint64_t own_cpu_ns;
    uint64_t probe_cost_ns;
    uint64_t looked_for_misses_ns;
};

static void take_record(struct live *live, struct record *record)
{
    if (live->names)
        names_notice(live->names, record);
    if (record->type == RECORD_SAMPLE && record->flags & SAMPLE_NEW_STATEMENT)
        texts_send_sample(live->texts, (struct raw_sample *)record);
    else
        record_send(&live->sink, record);
    live->drained_records++;
}

/* An entry in the ring is one record, or a group of quick reads. */
static int take_entry(void *context, void *data, size_t bytes)
{
    struct live *live = context;
    struct record *first = data;
    if (first->type == RECORD_TICK) {
        live->tick_ns = first->time_ns;
        return -EAGAIN;
    }
    for (size_t at = 0, record_bytes = first->bytes; at < bytes; at += record_bytes)
        take_record(live, (struct record *)((char *)data + at));
    return live->drained_records < MAX_RECORDS_IN_DRAIN ? 0 : -EAGAIN;
}

/* Returns whether there were any. */
static bool report_losses(struct live *live)
{
    uint64_t lost_events = live->bpf->bss->lost_events + live->missed_events;
    if (lost_events == live->lost_events)
        return false;
    struct loss_record loss = {RECORD_HEAD(loss, RECORD_LOSS, monotonic_ns()),
                               lost_events - live->lost_events};
    record_send(&live->sink, &loss);
    live->lost_events = lost_events;
    return true;
}

static void drain(struct live *live)
{
    live->drained_records = 0;
    live->ring_has_more = ring_buffer__consume(live->ring) < 0;
    live->records_seen += live->drained_records;
}

static void take_last_samples(struct live *live)
{
    struct sample_record sample;
    int queue = bpf_map__fd(live->bpf->maps.last_samples);
    while (live->lost_events > 0 && bpf_map_lookup_and_delete_elem(queue, NULL, &sample) == 0)
        take_record(live, &sample.head);
}

/* Samples every process, and drains up to the tick behind them. False if anything was lost. */
static bool sample_processes(struct live *live)
{
    uint64_t began_ns = monotonic_ns();
    if (kernel_iterate(watch_probes(live->watch)->sample_iterator) != 0)
        return false;
    uint64_t took_ns = monotonic_ns() - began_ns;
    /* Falls at once and rises slowly, since a single pass may have been preempted. */
    uint64_t *cost_ns = &live->source.tick_cost_ns;
    *cost_ns = MIN(took_ns, *cost_ns + *cost_ns / 8 + NS_PER_US * 10);

    /* The tick may also lie behind a record that another CPU is still filling in. */
    const size_t most_drains = RING_BYTES / sizeof(struct record) / MAX_RECORDS_IN_DRAIN + 4;
    for (size_t drains = 0; live->tick_ns < began_ns && drains < most_drains; drains++) {
        drain(live);
        if (live->tick_ns < began_ns && !live->ring_has_more)
            usleep(50);
    }
    return !report_losses(live) && live->tick_ns >= began_ns;
}

static void look_for_misses(struct live *live, uint64_t now_ns)
{
    live->missed_events = kernel_missed_events(watch_probes(live->watch));
    live->looked_for_misses_ns = now_ns;
}

static void send_tick(struct live *live)
{
    for (int attempt = 0; attempt < MAX_TICK_ATTEMPTS && !sample_processes(live); attempt++)
        continue;
    take_last_samples(live);
    watch_send_new_gaps(live->watch);

    uint64_t cpu_ns = own_cpu_ns();
    uint64_t probe_cost_ns = live->records_seen * RECORD_COST_NS +
                             live->bpf->bss->switches_seen * SWITCH_COST_NS +
                             live->bpf->bss->traps_seen * TRAP_COST_NS;
    struct tick_record tick = {RECORD_HEAD(tick, RECORD_TICK, live->tick_ns),
                               cpu_ns - live->own_cpu_ns, probe_cost_ns - live->probe_cost_ns};
    record_send(&live->sink, &tick);
    live->own_cpu_ns = cpu_ns;
    live->probe_cost_ns = probe_cost_ns;
}

/* Returns whether the caller's descriptor or a signal ended the wait. */
static bool wait_until(struct live *live, uint64_t until_ns, int wake_fd)
{
    struct pollfd fds[] = {{wake_fd, POLLIN, 0},
                           {live->ring_filling_fd, POLLIN, 0},
                           {watch_exit_fd(live->watch), POLLIN, 0}};
    uint64_t wait_ns = live->ring_has_more ? 0 : excess(until_ns, monotonic_ns());
    struct timespec timeout = {(time_t)(wait_ns / NS_PER_SECOND), (long)(wait_ns % NS_PER_SECOND)};
    if (ppoll(fds, LENGTH_OF(fds), &timeout, NULL) < 0)
        return true;
    struct epoll_event event;
    if (fds[1].revents)
        epoll_wait(live->ring_filling_fd, &event, 1, 0);
    return fds[0].revents != 0;
}

static enum source_step advance(struct source *source, uint64_t tick_due_ns, int wake_fd)
{
    struct live *live = (struct live *)source;
    bool interrupted =
        wait_until(live, MIN(tick_due_ns, live->drained_at_ns + DRAIN_EVERY_NS), wake_fd);

    uint64_t now_ns = live->drained_at_ns = monotonic_ns();
    bool anything_left = watch_update(live->watch, now_ns);
    if (now_ns - live->looked_for_misses_ns >= LOOK_FOR_MISSES_EVERY_NS)
        look_for_misses(live, now_ns);
    drain(live);
    /* A loss comes after all that is in the ring, which was full at the time. */
    if (!live->ring_has_more)
        report_losses(live);
    if (live->names)
        names_exchange(live->names, false);

    if (anything_left && now_ns < tick_due_ns)
        return interrupted ? SOURCE_INTERRUPTED : SOURCE_WAITING;
    send_tick(live);
    return anything_left ? SOURCE_TICKED : SOURCE_ENDED;
}

static void finish(struct source *source)
{
    struct live *live = (struct live *)source;
    uint64_t missed_before = live->missed_events;
    look_for_misses(live, monotonic_ns());
    if (live->missed_events != missed_before)
        report_losses(live);
    if (live->names)
        names_exchange(live->names, true);
}

static void close_live(struct source *source)
{
    struct live *live = (struct live *)source;
    names_free(live->names);
    texts_free(live->texts);
    ring_buffer__free(live->ring);
    if (live->ring_filling_fd >= 0)
        close(live->ring_filling_fd);
    watch_close(live->watch);
    free(live);
}

/* Edge-triggered: the ring nearly always holds something, and only a wake-up means it is filling.
 */
static int open_ring(struct live *live)
{
    int ring_fd = bpf_map__fd(live->bpf->maps.records);
    struct epoll_event event = {.events = EPOLLIN | EPOLLET};
    live->ring = ring_buffer__new(ring_fd, take_entry, live, NULL);
    live->ring_filling_fd = epoll_create1(EPOLL_CLOEXEC);
    if (!live->ring || epoll_ctl(live->ring_filling_fd, EPOLL_CTL_ADD, ring_fd, &event) != 0)
        return fail("cannot map the ring buffer: %s", strerror(errno));
    return 0;
}

static void open_window(struct live *live, const struct options *options)
{
    look_for_misses(live, monotonic_ns());
    live->lost_events = live->missed_events;
    live->own_cpu_ns = own_cpu_ns();

    struct utsname system;
    uname(&system);
    struct window_record window = {.head = RECORD_HEAD(window, RECORD_WINDOW, monotonic_ns()),
                                   .unix_time_ns = unix_time_ns(),
                                   .pgiotop_version = PGIOTOP_VERSION};
    window.head.flags =
        (options->deep ? WINDOW_DEEP : 0) | (options->literals ? WINDOW_LITERALS : 0);
    COPY_TEXT(window.kernel_release, system.release);
    COPY_TEXT(window.machine, system.machine);
    record_send(&live->sink, &window);
}

static int start(struct live *live, const struct options *options)
{
    live->watch = watch_open(options, &live->sink);
    if (!live->watch)
        return -1;
    live->bpf = watch_probes(live->watch)->bpf;
    live->texts = texts_new(options->literals, &live->sink);
    if (options->names && !(live->names = names_new(options->conninfo, live->watch, &live->sink)))
        return -1;
    if (open_ring(live) != 0)
        return -1;
    if (options->deep)
        remark("--deep adds about a microsecond to every block, which slows cached scans in every "
               "server that runs this binary");

    /* The kernel's BTF and the server's DWARF were large, and are not needed again. */
    malloc_trim(0);
    open_window(live, options);
    return watch_begin(live->watch);
}

struct source *live_source_open(const struct options *options, struct record_sink sink)
{
    struct live *live = xalloc(1, sizeof(*live));
    live->source = (struct source){advance, finish, close_live, NAN, 0};
    live->sink = sink;
    live->ring_filling_fd = -1;
    if (start(live, options) == 0)
        return &live->source;
    close_live(&live->source);
    return NULL;
}
