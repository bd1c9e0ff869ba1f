#include "observe.h"
#include "output_file.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#define BUFFER_BYTES (64 * 1024) /* a pipe's capacity */
#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_PERIOD_NS (100 * NS_PER_MS)

/* There is one stderr, so there is one line of progress. */
static struct {
    uint64_t due_ns;
    int shown_columns;
} progress;

static void show_progress(double share)
{
    if (isnan(share))
        return;
    uint64_t now_ns = monotonic_ns();
    if (progress.due_ns == 0)
        progress.due_ns = isatty(STDERR_FILENO) ? now_ns + PROGRESS_DELAY_NS : UINT64_MAX;
    if (now_ns < progress.due_ns)
        return;
    progress.due_ns = now_ns + PROGRESS_PERIOD_NS;
    /* The cursor goes back to the margin, so that a remark overwrites the line. */
    progress.shown_columns = fprintf(stderr, "pgiotop: replaying %3d%%\r", (int)(share * 100)) - 1;
}

static void clear_progress(void)
{
    if (progress.shown_columns > 0)
        fprintf(stderr, "%*s\r", progress.shown_columns, "");
    memset(&progress, 0, sizeof(progress));
}

static bool next_interval(struct session *session, bool with_progress)
{
    enum session_event event;
    do
        event = session_next(session, -1);
    while (event == SESSION_INTERRUPTED);

    if (event == SESSION_ENDED)
        clear_progress();
    else if (with_progress)
        show_progress(session_progress(session));
    return event == SESSION_INTERVAL;
}

bool observe_next_interval(struct session *session)
{
    return next_interval(session, true);
}

void observe_to_end(struct session *session)
{
    while (observe_next_interval(session))
        continue;
}

static void write_window(struct session *session, struct output_file *file,
                         const struct writer *writer)
{
    static char buffer[BUFFER_BYTES];
    setvbuf(file->stream, buffer, _IOFBF, sizeof(buffer));
    bool rows_on_terminal = writer->interval && isatty(fileno(file->stream));

    output_begin(file);
    if (writer->begin)
        writer->begin(writer->context, file->stream);
    bool writable = output_flush(file);

    /* Even when nothing more can be written the window is closed, which completes a --save. */
    if (!writable)
        session_stop(session);
    while (next_interval(session, !rows_on_terminal)) {
        if (!writable || !writer->interval)
            continue;
        writer->interval(writer->context, file->stream, session_snapshot(session));
        writable = output_flush(file);
        if (!writable)
            session_stop(session);
    }

    if (writable && writer->end) {
        writer->end(writer->context, file->stream, session_snapshot(session));
        output_flush(file);
    }
}

int observe(const struct options *options, const struct writer *writer)
{
    struct output_file file;
    if (output_open(&file, options->output_path, MODE_SHARED) < 0)
        return EXIT_FAILURE;

    int status = EXIT_FAILURE;
    struct session *session = session_open(options, writer->listener);
    if (session) {
        write_window(session, &file, writer);
        status = session_close(session);
    }
    if (output_close(&file) < 0 && status == EXIT_SUCCESS)
        status = EXIT_FAILURE;
    return status;
}
