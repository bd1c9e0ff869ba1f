/* --names: asks the server what its relations are called, in a thread, so that nothing waits. */
#pragma once

#include "watch.h"

struct names;

/* conninfo may be NULL. Returns NULL after saying what is wrong with it. */
struct names *names_new(const char *conninfo, const struct watch *watch,
                        const struct record_sink *sink);
void names_free(struct names *names);

/* Looks for relations that have not been asked about. */
void names_notice(struct names *names, const struct record *record);

/* Sends the names that have come, and asks for more. With `finish` it waits for them all. */
void names_exchange(struct names *names, bool finish);
