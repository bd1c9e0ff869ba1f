#include "commands.h"
#include "console.h"
#include "output.h"

int run_top(const struct options *options)
{
    if (options->batch || options->output_path || !console_is_possible())
        return write_plain_lines(options);
    return console_run(options);
}
