#include "snapshot.h"

const struct server_record *snapshot_server_of(const struct snapshot *snapshot,
                                               const struct tally *tally)
{
    if (tally->n.async_reads + tally->n.sync_reads == 0)
        return NULL;
    for (size_t i = 0; i < snapshot->server_count; i++) {
        if (snapshot->servers[i]->server == tally->server)
            return snapshot->servers[i];
    }
    return NULL;
}

const char *io_method_name(const struct server_record *server)
{
    switch (server->settings.io_method) {
    case -1:
    case IO_METHOD_SYNC:
        return "sync";
    case IO_METHOD_WORKER:
        return "worker";
    case IO_METHOD_IO_URING:
        return "io_uring";
    default:
        return "unknown";
    }
}
