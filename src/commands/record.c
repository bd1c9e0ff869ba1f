#include "commands.h"
#include "observe.h"
#include "output.h"

int run_record(const struct options *options)
{
    struct options recording = *options;
    recording.save_path = options->output_path ? options->output_path : "-";

    struct session *session = session_open(&recording, NULL);
    if (!session)
        return EXIT_FAILURE;
    observe_to_end(session);
    write_summary(stderr, session_snapshot(session));
    return session_close(session);
}
