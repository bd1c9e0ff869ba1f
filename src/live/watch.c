#include "watch.h"

#include <errno.h>
#include <malloc.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <unistd.h>

/* Each needs its own probes, and each of those is slow to take off again. */
#define MAX_BACKENDS_WITH_STATEMENT_PROBES 16

#define READ_SETTINGS_EVERY_NS NS_PER_SECOND

/* After a server's program has started, it is looked for at intervals that double. */
#define FIRST_SEARCH_DELAY_NS (50 * NS_PER_MS)
#define LAST_SEARCH_DELAY_NS (10 * NS_PER_SECOND)

struct watched_target {
    pid_t pid;
    int pidfd;   /* -1 after its exit */
    bool wanted; /* else it is only the postmaster of a backend that is */
    struct target target;
};

struct watch {
    const struct options *options;
    const struct record_sink *sink;
    struct probes *probes;
    struct server servers[MAX_SERVERS];
    unsigned server_count;
    struct watched_target *targets;
    size_t target_count;
    int exits_fd;

    /* Clusters are found again by these after a restart; NULL stands for any. */
    char *directories[MAX_SERVERS];
    size_t directory_count;
    uint64_t servers_started;
    uint64_t searched_ns;
    uint64_t search_delay_ns;
    bool said_full;

    uint64_t settings_read_ns;
};

static struct watched_target *find_target(struct watch *watch, pid_t pid)
{
    for (size_t i = 0; i < watch->target_count; i++) {
        if (watch->targets[i].pid == pid && watch->targets[i].pidfd >= 0)
            return &watch->targets[i];
    }
    return NULL;
}

static int add_target(struct watch *watch, pid_t pid, struct target target, bool wanted)
{
    int pidfd = pidfd_open(pid, 0);
    struct epoll_event event = {.events = EPOLLIN, .data.u64 = watch->target_count};
    if (pidfd < 0 || epoll_ctl(watch->exits_fd, EPOLL_CTL_ADD, pidfd, &event) != 0)
        return fail("cannot watch process %d: %s", pid, strerror(errno));
    watch->targets = xresize(watch->targets, watch->target_count + 1, sizeof(*watch->targets));
    watch->targets[watch->target_count++] = (struct watched_target){pid, pidfd, wanted, target};
    return 0;
}

static enum server_state add_server(struct watch *watch, pid_t postmaster_pid, bool whole)
{
    struct server *server = &watch->servers[watch->server_count];
    enum server_state state = server_open(server, postmaster_pid);
    if (state != SERVER_OPENED)
        return state;
    server->record.server = (__u16)watch->server_count;
    server->probed.whole = whole;
    struct target target = {.kind = TARGET_POSTMASTER, .server = (__u8)watch->server_count};
    if (add_target(watch, postmaster_pid, target, whole) != 0) {
        server_close(server);
        return SERVER_NOT_READY;
    }
    watch->server_count++;
    return SERVER_OPENED;
}

static bool is_selected(const struct selection *selection, pid_t pid)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->items[i].pid == pid)
            return true;
    }
    return false;
}

static int open_selected_server(struct watch *watch, pid_t postmaster_pid, bool whole)
{
    if (watch->server_count == MAX_SERVERS)
        return fail("at most %d servers can be watched at once; choose with -p or -D", MAX_SERVERS);
    enum server_state state = add_server(watch, postmaster_pid, whole);
    bool named = watch->options->pid_count > 0 || watch->options->data_directory;
    if (state == SERVER_NOT_READY && named)
        return fail("the server with PID %d is starting or stopping; try again", postmaster_pid);
    if (state == SERVER_UNSUPPORTED)
        remark("the server with PID %d is not PostgreSQL 15 or later; a backend of it that is "
               "named with -p gets the kernel's metrics",
               postmaster_pid);
    return 0;
}

static int add_selected(struct watch *watch, const struct selection *selection,
                        struct selected selected)
{
    pid_t postmaster_pid = selected.postmaster_pid;
    if (postmaster_pid && !find_target(watch, postmaster_pid) &&
        open_selected_server(watch, postmaster_pid, is_selected(selection, postmaster_pid)) != 0)
        return -1;
    if (selected.pid == postmaster_pid)
        return 0;

    const struct watched_target *postmaster = find_target(watch, postmaster_pid);
    struct target target = {.kind = postmaster ? TARGET_BACKEND : TARGET_PROCESS,
                            .server = postmaster ? postmaster->target.server : NO_SERVER};
    return add_target(watch, selected.pid, target, true);
}

static int add_targets(struct watch *watch)
{
    struct selection selection;
    int status = select_processes(&selection, watch->options);
    for (size_t i = 0; i < selection.count && status == 0; i++)
        status = add_selected(watch, &selection, selection.items[i]);
    free(selection.items);
    if (status == 0 && watch->target_count == 0)
        return fail("no server that can be watched is up; pgiotop check says more");

    if (watch->options->pid_count == 0 && !watch->options->data_directory) {
        watch->directory_count = 1;
        return status;
    }
    for (unsigned i = 0; i < watch->server_count; i++) {
        if (watch->servers[i].probed.whole)
            watch->directories[watch->directory_count++] =
                xstrdup(watch->servers[i].record.data_directory);
    }
    return status;
}

static struct probe_needs needs_of(const struct watch *watch)
{
    /* A server that is yet to start may use any method. */
    struct probe_needs needs = {.whole_servers = watch->directory_count > 0,
                                .io_uring = watch->directory_count > 0,
                                .deep = watch->options->deep,
                                .verbose = watch->options->verbose};
    for (size_t i = 0; i < watch->target_count; i++)
        needs.plain_processes |= watch->targets[i].target.kind == TARGET_PROCESS;
    needs.io_uring |= needs.plain_processes;
    for (unsigned i = 0; i < watch->server_count; i++) {
        needs.whole_servers |= watch->servers[i].probed.whole;
        needs.io_uring |= watch->servers[i].probed.io_method == IO_METHOD_IO_URING;
    }
    return needs;
}

static void attach_statement_probes(struct watch *watch)
{
    size_t backend_count = 0;
    for (size_t i = 0; i < watch->target_count; i++)
        backend_count += watch->targets[i].target.kind == TARGET_BACKEND;
    for (size_t i = 0; i < watch->target_count; i++) {
        struct target *target = &watch->targets[i].target;
        if (target->kind == TARGET_BACKEND && backend_count <= MAX_BACKENDS_WITH_STATEMENT_PROBES)
            target->has_statement_probes = probes_attach_statements(
                watch->probes, &watch->servers[target->server], watch->targets[i].pid);
    }
}

static void make_room_for_descriptors(size_t pid_count)
{
    const rlim_t usual = 1024;
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < usual + pid_count) {
        limit.rlim_cur = MIN(limit.rlim_max, usual + pid_count);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

struct watch *watch_open(const struct options *options, const struct record_sink *sink)
{
    struct watch *watch = xalloc(1, sizeof(*watch));
    watch->options = options;
    watch->sink = sink;
    watch->exits_fd = epoll_create1(EPOLL_CLOEXEC);
    make_room_for_descriptors(options->pid_count);
    if (add_targets(watch) == 0) {
        struct probe_needs needs = needs_of(watch);
        watch->probes = probes_open(&needs);
    }
    if (!watch->probes) {
        watch_close(watch);
        return NULL;
    }
    for (unsigned i = 0; i < watch->server_count; i++)
        probes_attach_server(watch->probes, &watch->servers[i], watch->servers[i].probed.whole);
    attach_statement_probes(watch);
    for (unsigned i = 0; i < watch->server_count; i++)
        server_close(&watch->servers[i]);
    return watch;
}

void watch_close(struct watch *watch)
{
    if (!watch)
        return;
    probes_close(watch->probes);
    for (unsigned i = 0; i < watch->server_count; i++)
        server_close(&watch->servers[i]);
    for (size_t i = 0; i < watch->target_count; i++) {
        if (watch->targets[i].pidfd >= 0)
            close(watch->targets[i].pidfd);
    }
    for (size_t i = 0; i < watch->directory_count; i++)
        free(watch->directories[i]);
    close(watch->exits_fd);
    free(watch->targets);
    free(watch);
}

struct probes *watch_probes(const struct watch *watch)
{
    return watch->probes;
}

const struct server *watch_server(const struct watch *watch, unsigned index)
{
    return index < watch->server_count ? &watch->servers[index] : NULL;
}

int watch_exit_fd(const struct watch *watch)
{
    return watch->exits_fd;
}

static void send_server(struct watch *watch, struct server *server)
{
    server->record.head.time_ns = monotonic_ns();
    record_send(watch->sink, &server->record);
}

/* Starts the counting for the targets and servers from these indexes on. */
static int adopt(struct watch *watch, size_t first_target, unsigned first_server)
{
    struct probes_bpf *bpf = watch->probes->bpf;
    for (unsigned i = first_server; i < watch->server_count; i++)
        send_server(watch, &watch->servers[i]);

    int status = 0;
    for (size_t i = first_target; i < watch->target_count; i++)
        status |= bpf_map__update_elem(bpf->maps.targets, &watch->targets[i].pid, sizeof(pid_t),
                                       &watch->targets[i].target, sizeof(struct target), BPF_ANY);
    /* First the I/O workers, then the rest, then whatever was forked behind the iterator's back. */
    for (int pass = 0; pass < 3; pass++) {
        bpf->bss->adopt_backends = pass > 0;
        status |= kernel_iterate(watch->probes->adopt_iterator);
    }
    if (status != 0)
        return fail("cannot take the processes under watch: %s", strerror(errno));

    for (size_t i = first_target; i < watch->target_count; i++)
        bpf_map__delete_elem(bpf->maps.targets, &watch->targets[i].pid, sizeof(pid_t), 0);
    for (unsigned i = first_server; i < watch->server_count; i++)
        bpf->bss->servers[i].all_adopted = true;
    return 0;
}

int watch_begin(struct watch *watch)
{
    /* One may have started while the probes were loading. */
    watch->searched_ns = monotonic_ns();
    watch->search_delay_ns = NS_PER_SECOND;
    return adopt(watch, 0, 0);
}

void watch_send_new_gaps(struct watch *watch)
{
    for (unsigned i = 0; i < watch->server_count; i++) {
        struct server *server = &watch->servers[i];
        uint32_t gaps = watch->probes->bpf->bss->servers[i].gaps;
        if (gaps != server->record.gaps) {
            server->record.gaps = gaps;
            send_server(watch, server);
        }
    }
}

static void note_exit(struct watch *watch, struct watched_target *target)
{
    close(target->pidfd);
    target->pidfd = -1;
    if (target->target.kind != TARGET_POSTMASTER) {
        remark("%s %d has exited", target->target.kind == TARGET_BACKEND ? "backend" : "process",
               target->pid);
        return;
    }
    struct server *server = &watch->servers[target->target.server];
    server->record.head.flags |= SERVER_STOPPED;
    send_server(watch, server);
    probes_detach_server(watch->probes, server);
    remark("the server in %s has stopped%s", server->record.data_directory,
           target->wanted ? "; it will be picked up if it starts again" : "");
}

/* Returns whether it is worth another try. */
static bool attach_late(struct watch *watch, pid_t postmaster_pid)
{
    if (watch->server_count == MAX_SERVERS) {
        if (!watch->said_full)
            remark(
                "%d servers have been seen, which is the limit; the one with PID %d is not watched",
                MAX_SERVERS, postmaster_pid);
        watch->said_full = true;
        return false;
    }
    enum server_state state = add_server(watch, postmaster_pid, true);
    if (state != SERVER_OPENED)
        return state == SERVER_NOT_READY;
    struct server *server = &watch->servers[watch->server_count - 1];
    server->record.head.flags |= SERVER_RESTARTED;
    probes_attach_server(watch->probes, server, true);
    server_close(server);
    if (adopt(watch, watch->target_count - 1, watch->server_count - 1) == 0)
        remark("now watching the server in %s; what it read while starting was missed",
               server->record.data_directory);
    malloc_trim(0);
    return false;
}

static bool is_being_watched(const struct watch *watch, const char *directory)
{
    for (unsigned i = 0; directory && i < watch->server_count; i++) {
        const struct server_record *record = &watch->servers[i].record;
        if (!(record->head.flags & SERVER_STOPPED) &&
            strcmp(record->data_directory, directory) == 0)
            return true;
    }
    return false;
}

/* Going through /proc takes tens of milliseconds when there are a thousand backends. */
static void search_if_due(struct watch *watch, uint64_t now_ns)
{
    uint64_t servers_started = watch->probes->bpf->bss->servers_started;
    if (servers_started != watch->servers_started) {
        watch->servers_started = servers_started;
        watch->search_delay_ns = FIRST_SEARCH_DELAY_NS;
    }
    if (watch->search_delay_ns > LAST_SEARCH_DELAY_NS ||
        now_ns - watch->searched_ns < watch->search_delay_ns)
        return;

    bool one_is_starting = false;
    for (size_t d = 0; d < watch->directory_count; d++) {
        if (is_being_watched(watch, watch->directories[d]))
            continue;
        size_t unreadable_count;
        struct selection found = select_postmasters(watch->directories[d], &unreadable_count);
        for (size_t i = 0; i < found.count; i++) {
            if (!find_target(watch, found.items[i].pid))
                one_is_starting |= attach_late(watch, found.items[i].pid);
        }
        free(found.items);
    }
    watch->searched_ns = now_ns;
    watch->search_delay_ns *= 2;
    if (one_is_starting)
        watch->search_delay_ns = MIN(watch->search_delay_ns, NS_PER_SECOND);
}

bool watch_update(struct watch *watch, uint64_t now_ns)
{
    struct epoll_event event;
    while (epoll_wait(watch->exits_fd, &event, 1, 0) == 1) {
        struct watched_target *target = &watch->targets[event.data.u64];
        epoll_ctl(watch->exits_fd, EPOLL_CTL_DEL, target->pidfd, NULL);
        note_exit(watch, target);
    }

    search_if_due(watch, now_ns);
    if (now_ns - watch->settings_read_ns >= READ_SETTINGS_EVERY_NS) {
        watch->settings_read_ns = now_ns;
        for (unsigned i = 0; i < watch->server_count; i++) {
            struct server *server = &watch->servers[i];
            if (!(server->record.head.flags & SERVER_STOPPED) && server_refresh_settings(server))
                send_server(watch, server);
        }
    }

    for (size_t i = 0; i < watch->target_count; i++) {
        if (watch->targets[i].wanted && watch->targets[i].pidfd >= 0)
            return true;
    }
    return watch->directory_count > 0;
}
