/* Every output but the console. Those that take options observe a window and return exit status. */
#pragma once

#include "options.h"
#include "snapshot.h"

#include <stdio.h>

/* Written each interval. */
int write_plain_lines(const struct options *options);
int export_csv(const struct options *options);
int export_json_lines(const struct options *options);
int export_perfetto(const struct options *options);
int export_openmetrics(const struct options *options);

/* Written when the window ends. */
int report_text(const struct options *options);
int report_html(const struct options *options);
int report_csv(const struct options *options);
int report_json(const struct options *options);

/* One table with its header, for the whole window or else for the last interval. */
void write_csv_rows(FILE *out, const struct snapshot *snapshot, enum table_by by, bool cumulative);

/* The text report in a few lines. */
void write_summary(FILE *out, const struct snapshot *snapshot);
