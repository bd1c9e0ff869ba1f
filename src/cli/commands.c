#include "commands.h"

#define FORMAT(name) (1U << FORMAT_##name)

const struct command commands[] = {
    {"top", "", "The console; plain lines with -b or without a terminal", run_top, FORMAT(TEXT),
     FORMAT_TEXT},
    {"export", "", "A time series, by active backend and interval", run_export,
     FORMAT(CSV) | FORMAT(JSONL) | FORMAT(PERFETTO) | FORMAT(OPENMETRICS), FORMAT_CSV},
    {"report", "", "Totals, histograms and findings for the whole window", run_report,
     FORMAT(TEXT) | FORMAT(JSON) | FORMAT(CSV) | FORMAT(HTML), FORMAT_TEXT},
    {"record", "-o FILE", "A capture, which the other commands read with -r", run_record, 0,
     FORMAT_TEXT},
    {"diff", "BEFORE AFTER", "Compares two captures", run_diff,
     FORMAT(TEXT) | FORMAT(JSON) | FORMAT(HTML), FORMAT_TEXT},
    {"check", "", "What can be observed here, and how to fix what cannot", run_check, FORMAT(TEXT),
     FORMAT_TEXT},
};

const size_t command_count = LENGTH_OF(commands);
