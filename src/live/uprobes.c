#include "kernel.h"

#include <string.h>

#define EVERY_PROCESS (-1)

struct site {
    uint64_t file_offset;
    pid_t pid;
    uint64_t cookie;
};

/* Through the descriptor, since the path may by now name another file or none. */
static bool attach(struct probes *probes, const struct server *server, struct bpf_program *program,
                   struct site site)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", binary_fd(server->binary));
    LIBBPF_OPTS(bpf_uprobe_opts, how, .bpf_cookie = site.cookie);
    return site.file_offset != 0 && links_keep(probes,
                                               bpf_program__attach_uprobe_opts(
                                                   program, site.pid, path, site.file_offset, &how),
                                               server->record.server);
}

/* In every process, because one for a PID would miss the parallel workers yet to be forked. */
static bool attach_at(struct probes *probes, const struct server *server,
                      struct bpf_program *program, uint64_t address)
{
    struct site site = {binary_entry_offset(server->binary, address), EVERY_PROCESS, 0};
    return attach(probes, server, program, site);
}

static bool attach_function(struct probes *probes, const struct server *server,
                            struct bpf_program *program, const char *name)
{
    return attach_at(probes, server, program, binary_symbol(server->binary, name, NULL));
}

/* Returns the cookie by which the program finds these arguments, or -1. */
static int publish_site(struct probes *probes, const struct usdt_site *site)
{
    struct usdt_site *sites = probes->bpf->bss->usdt_sites;
    for (unsigned i = 0; i < probes->usdt_sites_used; i++) {
        if (memcmp(&sites[i], site, sizeof(*site)) == 0)
            return (int)i;
    }
    if (probes->usdt_sites_used == MAX_USDT_SITES)
        return -1;
    sites[probes->usdt_sites_used] = *site;
    return (int)probes->usdt_sites_used++;
}

/* Says which of a site's arguments its program needs. Returns how many, or -1 to skip the site. */
typedef int pick_arguments(const struct usdt_note *note, struct usdt_site *site);

static int pick_none(const struct usdt_note *note, struct usdt_site *site)
{
    return 0;
}

static int pick_text(const struct usdt_note *note, struct usdt_site *site)
{
    site->arguments[0] = note->arguments[0];
    return 1;
}

/* fork, block, tablespace, database, relation, backend, (on version 15, extending,) found */
static int pick_hit(const struct usdt_note *note, struct usdt_site *site)
{
    const size_t database_at = 3, least_count = 7;
    if (note->argument_count < least_count)
        return HIT_ARGUMENTS;
    const struct usdt_argument *found = &note->arguments[note->argument_count - 1];
    if (found->bytes && found->kind == ARGUMENT_CONSTANT && found->value == 0)
        return -1;
    memcpy(site->arguments, &note->arguments[database_at], HIT_FOUND * sizeof(*found));
    site->arguments[HIT_FOUND] = *found;
    return HIT_ARGUMENTS;
}

/* True only if every site that matters is attached. */
static bool attach_usdt(struct probes *probes, const struct server *server,
                        struct bpf_program *program, const char *name, pid_t pid,
                        pick_arguments *pick)
{
    struct usdt_note notes[MAX_SITES_OF_PROBE] = {0};
    size_t count = usdt_find(server->binary, name, notes);
    for (size_t i = 0; i < count; i++) {
        struct usdt_site site = {0};
        int picked = pick(&notes[i], &site);
        if (picked < 0)
            continue;
        for (int argument = 0; argument < picked; argument++) {
            if (site.arguments[argument].bytes == 0)
                return false;
        }
        int cookie = publish_site(probes, &site);
        if (cookie < 0 ||
            !attach(probes, server, program, (struct site){notes[i].file_offset, pid, cookie}))
            return false;
    }
    return count > 0;
}

bool probes_attach_statements(struct probes *probes, const struct server *server, pid_t pid)
{
    struct bpf_program *on_status = probes->bpf->progs.on_statement_status;
    struct bpf_program *on_run = probes->bpf->progs.on_statement_run;
    return attach_usdt(probes, server, on_status, "statement__status", pid, pick_text) &&
           attach_usdt(probes, server, on_run, "query__start", pid, pick_none) &&
           attach_usdt(probes, server, on_run, "query__execute__start", pid, pick_none);
}

static uint32_t attach_default_probes(struct probes *probes, const struct server *server)
{
    const struct probes_bpf *bpf = probes->bpf;
    uint32_t gaps = 0;
    if (server->probed.io_method == IO_METHOD_WORKER &&
        !attach_at(probes, server, bpf->progs.on_hand_over, server_hand_over_function(server)))
        gaps |= GAP_READ_PROBES;
    if (!attach_function(probes, server, bpf->progs.on_parallel_start, "InstrStartParallelQuery") ||
        !attach_function(probes, server, bpf->progs.on_parallel_end, "InstrEndParallelQuery") ||
        !attach_function(probes, server, bpf->progs.on_parallel_absorb, "InstrAccumParallelQuery"))
        gaps |= GAP_PARALLEL_PROBES;
    return gaps;
}

static uint32_t attach_deep_probes(struct probes *probes, const struct server *server)
{
    const struct probes_bpf *bpf = probes->bpf;
    uint32_t gaps = 0;
    if (!probes->deep || !attach_usdt(probes, server, bpf->progs.on_buffer_done,
                                      "buffer__read__done", EVERY_PROCESS, pick_hit))
        gaps |= GAP_HIT_PROBES;
    if (!probes->deep || server->record.major_version < 18 ||
        !attach_function(probes, server, bpf->progs.on_stream_reset, "read_stream_reset") ||
        !attach_function(probes, server, bpf->progs.on_stream_reset, "read_stream_end") ||
        !attach_function(probes, server, bpf->progs.on_stream_next, "read_stream_next_buffer"))
        gaps |= GAP_STREAM_PROBES;
    return gaps;
}

void probes_attach_server(struct probes *probes, struct server *server, bool whole)
{
    server->record.head.flags |= whole ? SERVER_WHOLE : 0;
    server->record.gaps |= kernel_gaps(probes, server->probed.io_method) |
                           attach_default_probes(probes, server) |
                           attach_deep_probes(probes, server);
    server->probed.gaps = server->record.gaps;
    server->probed.whole = whole;
    probes->bpf->bss->servers[server->record.server] = server->probed;
}

void probes_detach_server(struct probes *probes, const struct server *server)
{
    links_release(probes, server->record.server);
}
