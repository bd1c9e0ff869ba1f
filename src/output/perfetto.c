/*
 * Trace events in the array form, which viewers accept without its closing bracket, so a trace
 * that was cut short still opens. Times are CLOCK_MONOTONIC, like those of perf -k mono.
 */
#include "fields.h"
#include "json_values.h"
#include "observe.h"
#include "output.h"
#include "table.h"

#define MICROSECOND_DECIMALS 3
#define ADDRESS_BYTES 48
#define MAX_EVENT_BYTES 1024 /* of which the longest, a read, can fill half */

struct track {
    struct row *backend;
    const char *named_type;
    char address[ADDRESS_BYTES]; /* the members that put an event on this track */
    size_t address_length;
    uint64_t depth_until_ns; /* 0 while the counter stands at 0 */
    struct track *prev, *next;
};

struct trace {
    FILE *out;
    uint64_t read_count;
    struct track *tracks;

    /* An event is put together here: a call into stdio for each piece doubles the cost. */
    char *event_end;
    char event[MAX_EVENT_BYTES];
};

static inline void put_text(struct trace *trace, const char *text)
{
    trace->event_end = mempcpy(trace->event_end, text, strlen(text));
}

static inline void put_count(struct trace *trace, const char *before, uint64_t count)
{
    put_text(trace, before);
    trace->event_end = append_decimal(trace->event_end, count, 0);
}

static inline void put_microseconds(struct trace *trace, const char *before, uint64_t time_ns)
{
    put_text(trace, before);
    trace->event_end = append_decimal(trace->event_end, time_ns, MICROSECOND_DECIMALS);
}

/* Every event follows the one that begin_trace() wrote. */
static inline void open_event(struct trace *trace, const char *members, const struct track *track,
                              uint64_t time_ns)
{
    trace->event_end = trace->event;
    put_text(trace, ",\n{");
    put_text(trace, members);
    memcpy(trace->event_end, track->address, ADDRESS_BYTES); /* a fixed size needs no call */
    trace->event_end += track->address_length;
    put_microseconds(trace, ",\"ts\":", time_ns);
}

static inline void send_event(struct trace *trace, const char *ending)
{
    put_text(trace, ending);
    fwrite_unlocked(trace->event, 1, trace->event_end - trace->event, trace->out);
}

static struct track track_for_pid(uint32_t pid)
{
    struct track track = {0};
    track.address_length =
        (size_t)snprintf(track.address, ADDRESS_BYTES, ",\"pid\":%u,\"tid\":%u", pid, pid);
    return track;
}

static void name_track(struct trace *trace, struct track *track)
{
    track->named_type = track->backend->backend_type;
    open_event(trace, "\"ph\":\"M\",\"name\":\"process_name\"", track, 0);
    send_event(trace, ",\"args\":{\"name\":");
    json_write(trace->out, json_of_text(track->named_type ? track->named_type : "process"), 0);
    fputs("}}", trace->out);
}

static struct track *track_of(struct trace *trace, struct row *backend)
{
    struct track *track = backend->attachment;
    if (!track) {
        track = backend->attachment = xalloc(1, sizeof(*track));
        *track = track_for_pid(backend->pid);
        track->backend = backend;
        DL_APPEND(trace->tracks, track);
        open_event(trace, "\"ph\":\"M\",\"name\":\"thread_name\"", track, 0);
        send_event(trace, ",\"args\":{\"name\":\"stalls\"}}");
        name_track(trace, track);
    } else if (track->named_type != backend->backend_type) {
        name_track(trace, track);
    }
    return track;
}

static void write_depth(struct trace *trace, const struct track *track, uint64_t time_ns,
                        uint32_t depth)
{
    open_event(trace, "\"ph\":\"C\",\"name\":\"depth\"", track, time_ns);
    put_count(trace, ",\"args\":{\"reads\":", depth);
    send_event(trace, "}}");
}

static void end_depth(struct trace *trace, struct track *track)
{
    if (track->depth_until_ns)
        write_depth(trace, track, track->depth_until_ns, 0);
    track->depth_until_ns = 0;
}

static void on_depth(void *context, struct row *backend, uint64_t from_ns, uint64_t to_ns,
                     uint32_t depth)
{
    struct track *track = track_of(context, backend);
    if (from_ns > track->depth_until_ns)
        end_depth(context, track);
    write_depth(context, track, from_ns, depth);
    track->depth_until_ns = to_ns;
}

/* Reads overlap without nesting, which only a pair of asynchronous events can show. */
static void on_read(void *context, struct row *backend, const struct finished_read *read)
{
    struct trace *trace = context;
    const struct track *track = track_of(trace, backend);
    uint64_t id = ++trace->read_count;

    open_event(trace, "\"ph\":\"b\",\"cat\":\"io\",\"name\":\"read\"", track, read->submitted_ns);
    put_count(trace, ",\"id2\":{\"local\":\"", id);
    put_count(trace, "\"},\"args\":{\"database_oid\":", read->relation.database_oid);
    put_count(trace, ",\"relfilenode\":", read->relation.relfilenode);
    put_count(trace, ",\"offset\":", read->offset);
    put_count(trace, ",\"bytes\":", read->bytes);
    if (read->started_ns > read->submitted_ns)
        put_microseconds(trace, ",\"queued_us\":", read->started_ns - read->submitted_ns);
    put_text(trace, read->flags & READ_SYNCHRONOUS ? ",\"sync\":true" : ",\"sync\":false");
    send_event(trace, read->stalled ? ",\"stalled\":true}}" : ",\"stalled\":false}}");

    open_event(trace, "\"ph\":\"e\",\"cat\":\"io\",\"name\":\"read\"", track, read->done_ns);
    put_count(trace, ",\"id2\":{\"local\":\"", id);
    send_event(trace, "\"}}");
}

static void on_stall(void *context, struct row *backend, const struct finished_stall *stall)
{
    struct trace *trace = context;
    const struct track *track = track_of(trace, backend);
    open_event(trace, "\"ph\":\"X\",\"cat\":\"io\",\"name\":\"stall\"", track, stall->began_ns);
    put_microseconds(trace, ",\"dur\":", excess(stall->ended_ns, stall->began_ns));
    put_count(trace, ",\"args\":{\"depth\":", stall->depth);
    put_microseconds(trace, ",\"asleep_us\":", stall->asleep_ns);
    if (stall->owner_pid == ANOTHER_PROCESS)
        put_text(trace, ",\"owner_pid\":null");
    else if (stall->owner_pid)
        put_count(trace, ",\"owner_pid\":", stall->owner_pid);
    send_event(trace, "}}");
}

static void on_retired(void *context, struct row *row)
{
    struct trace *trace = context;
    struct track *track = row->attachment;
    if (!track)
        return;
    end_depth(trace, track);
    row->attachment = NULL;
    DL_DELETE(trace->tracks, track);
    free(track);
}

static void begin_trace(void *context, FILE *out)
{
    struct trace *trace = context;
    trace->out = out;
    fputs("[{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":0,\"tid\":0,\"ts\":0,"
          "\"args\":{\"name\":\"pgiotop\"}}",
          out);
}

static void mark_losses(void *context, FILE *out, const struct snapshot *snapshot)
{
    if (snapshot->interval_cost.lost_events == 0)
        return;
    struct track own = track_for_pid(0);
    open_event(context, "\"ph\":\"i\",\"s\":\"g\",\"name\":\"events lost\"", &own,
               snapshot->now_ns);
    put_count(context, ",\"args\":{\"count\":", snapshot->interval_cost.lost_events);
    send_event(context, "}}");
}

static void end_trace(void *context, FILE *out, const struct snapshot *snapshot)
{
    struct trace *trace = context;
    struct track *track;
    DL_FOREACH (trace->tracks, track)
        end_depth(trace, track);
    fputs("]\n", out);
}

int export_perfetto(const struct options *options)
{
    struct trace trace = {0};
    struct model_listener listener = {
        .depth_held = on_depth,
        .read_finished = on_read,
        .stall_finished = on_stall,
        .row_retired = on_retired,
        .context = &trace,
    };
    struct writer writer = {
        .begin = begin_trace,
        .interval = mark_losses,
        .end = end_trace,
        .listener = &listener,
        .context = &trace,
    };
    int status = observe(options, &writer);

    struct track *track, *next;
    DL_FOREACH_SAFE (trace.tracks, track, next)
        free(track);
    return status;
}
