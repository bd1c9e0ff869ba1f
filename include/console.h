/* The interactive console. src/console/console.c has a map of its parts. */
#pragma once

#include "options.h"

/* Whether there is a terminal that can show the console and send it keys. */
bool console_is_possible(void);

/* Returns the exit status. */
int console_run(const struct options *options);
