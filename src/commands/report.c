#include "commands.h"
#include "output.h"

int run_report(const struct options *options)
{
    switch (options->format) {
    case FORMAT_CSV:
        return report_csv(options);
    default:
        return report_json(options);
    }
}
