/* Shared by the HTML page and its plots. */
#pragma once

#include "page.h"

/* Safe as an element's content and inside a quoted attribute. */
void write_escaped(FILE *out, const char *inert);

void write_plots(FILE *out, struct plot_data *const *sets, size_t count);
