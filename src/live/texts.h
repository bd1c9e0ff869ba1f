/* Turns the raw text in a kernel's sample into a statement id. The raw text goes no further. */
#pragma once

#include "base.h"
#include "probe.h"

struct texts;

struct texts *texts_new(bool keep_literals, const struct record_sink *sink);
void texts_free(struct texts *texts);

/* Sends the sample on, after the statement's text if that is new. */
void texts_send_sample(struct texts *texts, const struct raw_sample *raw);
