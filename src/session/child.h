/* The COMMAND after "--". */
#pragma once

#include "snapshot.h"

#include <sys/types.h>

struct child {
    pid_t pid; /* 0 before it starts and after it ends */
    int exit_status;
};

/* Returns 0, or -1 after saying that there is no such program. */
int child_check(char **argv);

int child_start(struct child *child, char **argv);

/* Never waits. */
bool child_has_ended(struct child *child);

/* For a window that ends first. The command's status then no longer counts. */
void child_dismiss(struct child *child, const struct snapshot *snapshot);
