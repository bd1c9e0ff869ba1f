#include "commands.h"
#include "output.h"

int run_export(const struct options *options)
{
    switch (options->format) {
    case FORMAT_JSONL:
        return export_json_lines(options);
    case FORMAT_PERFETTO:
        return export_perfetto(options);
    case FORMAT_OPENMETRICS:
        return export_openmetrics(options);
    default:
        return export_csv(options);
    }
}
