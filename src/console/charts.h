/* Small pictures of numbers. */
#pragma once

#include "canvas.h"
#include "fields.h"
#include "history.h"

/* A rule with a title, and a note after it if that fits. */
void draw_heading(struct area line, const char *title, const char *note);

/* One column of the plot, filled from below to this share. Anything above 0 shows. */
void draw_bar(struct area plot, int column, double share, enum style style);

void draw_sparkline(struct area line, const struct scene *scene, const struct row *row);

/* With its heading and its axis. */
void draw_histogram(struct area area, enum histogram_id id, const struct tally *tally);
