/* A deep copy of a scene, which stays on the screen while the live model moves on. */
#pragma once

#include "history.h"

struct still {
    struct scene scene;
    struct snapshot snapshot;
    struct server_record *servers;
    struct row_copy *copies;
};

struct still *still_new(const struct scene *scene);
void still_free(struct still *still);
