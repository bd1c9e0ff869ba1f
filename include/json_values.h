/* The model's values as JSON. Whatever is unknown becomes null, and every text inert. */
#pragma once

#include "findings.h"

#include <jansson.h>
#include <stdio.h>

#define JSON_SCHEMA 1

json_t *json_of_number(double value);
json_t *json_of_text(const char *text);

/* Leaves out the ids that `except` has, unless it is NULL. */
json_t *json_of_findings(const struct findings *findings, const struct findings *except);

/* Puts the value, which it takes over, into the object. */
void json_put(json_t *object, const char *key, json_t *value);
void json_push(json_t *array, json_t *value);

/* The row's keys, metrics, histograms, time budget and reasons for nulls, over the window. */
json_t *json_of_row(const struct row *row);

/* What describes the window as a whole: its times, kernel, cost and servers. */
json_t *json_of_window(const struct snapshot *snapshot);

/* Writes the value and releases it. The flags are Jansson's. */
void json_write(FILE *out, json_t *value, size_t flags);
