#include "commands.h"
#include "output.h"

int run_report(const struct options *options)
{
    switch (options->format) {
    case FORMAT_CSV:
        return report_csv(options);
    case FORMAT_JSON:
        return report_json(options);
    case FORMAT_HTML:
        return report_html(options);
    default:
        return report_text(options);
    }
}
