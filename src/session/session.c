#include "session.h"

#include "capture.h"
#include "child.h"
#include "source.h"

#include <signal.h>

/* A capture gets ticks between the intervals, to replay finely, for at most 1% of a core. */
#define TICK_COST_FACTOR 100

struct session {
    const struct options *options;
    struct model *model;
    struct source *source;
    struct capture_writer *recording;
    struct child child;

    /* Held back until it is known whether it is the last, which the capture must say. */
    struct tick_record tick;
    uint64_t interval_ns;
    uint64_t interval_due_ns;
    uint64_t intervals_closed;

    bool started;
    bool stopping;
    bool ended;
    bool failed;
};

static volatile sig_atomic_t signalled;

static void note_signal(int number)
{
    if (number != SIGCHLD)
        signalled = true;
}

/* SIGCHLD is caught only to cut a wait short. One that is ignored, as under nohup, stays so. */
static void catch_signals(void)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGCHLD};
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART}, before;
    for (size_t i = 0; i < LENGTH_OF(numbers); i++) {
        sigaction(numbers[i], &action, &before);
        if (numbers[i] == SIGHUP && before.sa_handler == SIG_IGN)
            sigaction(SIGHUP, &before, NULL);
    }
}

bool session_signalled(void)
{
    return signalled;
}

static void pass_on(struct session *session, const struct record *record)
{
    if (session->recording)
        capture_write(session->recording, record);
    model_apply(session->model, record);
}

static void accept_record(void *context, const struct record *record)
{
    struct session *session = context;
    if (record->type != RECORD_TICK) {
        pass_on(session, record);
        return;
    }
    const struct tick_record *tick = (const struct tick_record *)record;
    session->tick.head.time_ns = MAX(session->tick.head.time_ns, record->time_ns);
    session->tick.own_cpu_ns += tick->own_cpu_ns;
    session->tick.probe_cost_ns += tick->probe_cost_ns;
}

static void release_tick(struct session *session, bool last)
{
    session->tick.head.flags = last ? TICK_LAST : 0;
    pass_on(session, &session->tick.head);
    session->tick.own_cpu_ns = session->tick.probe_cost_ns = 0;
}

const struct snapshot *session_snapshot(const struct session *session)
{
    return model_snapshot(session->model);
}

static uint64_t start_ns_of(const struct session *session)
{
    return session_snapshot(session)->window.head.time_ns;
}

/* Counted from the window's start, so that late ticks do not add up. */
static uint64_t next_multiple(const struct session *session, uint64_t after_ns, uint64_t step_ns)
{
    return after_ns + step_ns - (after_ns - start_ns_of(session)) % step_ns;
}

void session_set_interval(struct session *session, uint64_t interval_ns)
{
    session->interval_ns = interval_ns;
    session->interval_due_ns =
        next_multiple(session, session_snapshot(session)->now_ns, interval_ns);
}

static struct source *open_source(struct session *session)
{
    const struct options *options = session->options;
    struct record_sink sink = {accept_record, session};
    if (options->child_argv && child_check(options->child_argv) != 0)
        return NULL;
    if (options->save_path && !(session->recording = capture_writer_open(options->save_path)))
        return NULL;
    return options->capture_path ? capture_source_open(options->capture_path, sink)
                                 : live_source_open(options, sink);
}

struct session *session_open(const struct options *options, const struct model_listener *listener)
{
    struct session *session = xalloc(1, sizeof(*session));
    struct model_filter filter = {options->pids, options->pid_count, options->data_directory};
    session->options = options;
    session->model = model_new(options->capture_path ? &filter : NULL, listener);
    catch_signals();
    session->source = open_source(session);
    if (!session->source) {
        session_close(session);
        return NULL;
    }
    session->tick.head =
        (struct record)RECORD_HEAD(session->tick, RECORD_TICK, start_ns_of(session));
    session_set_interval(session, options->interval_ns);
    return session;
}

static uint64_t end_due_ns(const struct session *session)
{
    uint64_t duration_ns = session->options->duration_ns;
    return duration_ns ? start_ns_of(session) + duration_ns : UINT64_MAX;
}

static uint64_t tick_due_ns(const struct session *session)
{
    if (session->stopping)
        return 0;
    uint64_t due_ns = MIN(session->interval_due_ns, end_due_ns(session));
    if (session->recording) {
        uint64_t rest_ns = session->source->tick_cost_ns * TICK_COST_FACTOR;
        uint64_t after_ns = session->tick.head.time_ns + excess(rest_ns, MIN_INTERVAL_NS);
        due_ns = MIN(due_ns, next_multiple(session, after_ns, MIN_INTERVAL_NS));
    }
    return due_ns;
}

static void check_filter_matched(struct session *session)
{
    const struct options *options = session->options;
    if (options->capture_path && (options->pid_count > 0 || options->data_directory) &&
        session_snapshot(session)->backends.count == 0) {
        fail("nothing in %s matches %s; a report without it lists what the capture holds",
             options->capture_path, options->pid_count > 0 ? "-p" : "-D");
        session->failed = true;
    }
}

/* Returns whether the tick closed an interval. */
static bool handle_tick(struct session *session, bool stop)
{
    uint64_t now_ns = session->tick.head.time_ns;
    bool due = now_ns >= session->interval_due_ns;
    session->ended = stop || now_ns >= end_due_ns(session) ||
                     (due && session->intervals_closed + 1 == session->options->interval_count);
    if (session->ended && session->source->finish)
        session->source->finish(session->source);
    release_tick(session, session->ended);
    if (!due && !session->ended)
        return false;

    model_close_interval(session->model, session->ended);
    session->intervals_closed++;
    session_set_interval(session, session->interval_ns);
    if (session->ended)
        check_filter_matched(session);
    return true;
}

static void look_for_reasons_to_stop(struct session *session)
{
    if (!session->started && session->options->child_argv &&
        child_start(&session->child, session->options->child_argv) != 0)
        session->failed = session->stopping = true;
    session->started = true;

    if (child_has_ended(&session->child) || signalled)
        session->stopping = true;
    if (session->recording && !capture_writer_is_healthy(session->recording)) {
        session->failed |= session_stop_recording(session) != 0 && session->options->save_path;
        session->stopping |= session->options->save_path != NULL;
    }
}

enum session_event session_next(struct session *session, int wake_fd)
{
    while (!session->ended) {
        look_for_reasons_to_stop(session);
        struct source *source = session->source;
        enum source_step step = source->advance(source, tick_due_ns(session), wake_fd);
        session->failed |= step == SOURCE_FAILED;
        if (step == SOURCE_INTERRUPTED)
            return SESSION_INTERRUPTED;
        if (step != SOURCE_WAITING &&
            handle_tick(session, session->stopping || step != SOURCE_TICKED))
            return SESSION_INTERVAL;
    }
    return SESSION_ENDED;
}

void session_run(struct session *session)
{
    while (session_next(session, -1) != SESSION_ENDED)
        continue;
}

void session_stop(struct session *session)
{
    session->stopping = true;
}

double session_progress(const struct session *session)
{
    return session->source->progress;
}

static void write_to_capture(void *writer, const struct record *record)
{
    capture_write(writer, record);
}

int session_start_recording(struct session *session, const char *path)
{
    if (session->recording)
        return fail("a recording is already running");
    session->recording = capture_writer_open(path);
    if (!session->recording)
        return -1;
    model_send_preamble(session->model,
                        &(struct record_sink){write_to_capture, session->recording});
    return 0;
}

int session_stop_recording(struct session *session)
{
    if (session->recording && session->started && !session->ended) {
        struct tick_record last = {.head = session->tick.head};
        last.head.flags = TICK_LAST;
        capture_write(session->recording, &last.head);
    }
    int status = capture_writer_close(session->recording);
    session->recording = NULL;
    return status;
}

int session_close(struct session *session)
{
    session->failed |= session_stop_recording(session) != 0;
    child_has_ended(&session->child);
    child_dismiss(&session->child, session_snapshot(session));
    if (session->source)
        session->source->close(session->source);

    /* Ctrl-C reaches the command too, and is no failure of it. */
    int child_status = signalled ? 0 : session->child.exit_status;
    int status = child_status ? child_status : session->failed ? EXIT_FAILURE : EXIT_SUCCESS;
    model_free(session->model);
    free(session);
    return status;
}
