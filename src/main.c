/*
 * Data flows one way:
 *
 *   bpf/ -> live/ ---+
 *                    +-> session/ -> model/ -> findings/ -> console/, output/, diff/
 *        capture/ ---+
 *
 * cli/ parses the command line, commands/ has a file for each subcommand, postgres/ knows the
 * server's builds, and base/ and display/ serve them all.
 */
#include "commands.h"

#include <signal.h>

int main(int argc, char **argv)
{
    /* A closed pipe or a file that grew too large is then an error that a write reports. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct options options;
    options_parse(&options, argc, argv);
    int status = options.command->run(&options);
    options_free(&options);
    return status;
}
