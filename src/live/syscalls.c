#include "kernel.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/mount.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifdef __aarch64__
#define FADVISE "fadvise64_64"
#else
#define FADVISE "fadvise64"
#endif

enum entry {
    NO_ENTRY,
    POSITIONED_ENTRY,
    SEQUENTIAL_ENTRY,
    EXIT_ENTRY
};

static const struct {
    const char *name;
    enum entry entry;
    bool only_for_plain_processes;
} calls[] = {
    {"pread64", POSITIONED_ENTRY, false}, {"preadv", POSITIONED_ENTRY, false},
    {FADVISE, POSITIONED_ENTRY, false},   {"io_uring_enter", NO_ENTRY, false},
    {"exit_group", EXIT_ENTRY, false},    {"preadv2", POSITIONED_ENTRY, true},
    {"read", SEQUENTIAL_ENTRY, true},     {"readv", SEQUENTIAL_ENTRY, true},
};

/* A mount that is attached to no directory, and is gone when the descriptor is closed. */
static int mount_private_tracefs(void)
{
    int context = fsopen("tracefs", FSOPEN_CLOEXEC);
    if (context < 0)
        return -1;
    int root = fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0
                   ? fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY)
                   : -1;
    close(context);
    return root;
}

int syscalls_open_events(void)
{
    const int flags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;
    int events = open("/sys/kernel/tracing/events/syscalls", flags);
    int root = events < 0 ? mount_private_tracefs() : -1;
    if (root >= 0) {
        events = openat(root, "events/syscalls", flags);
        close(root);
    }
    if (events >= 0 && faccessat(events, "sys_enter_pread64/id", R_OK, AT_EACCESS) != 0) {
        close(events);
        return -1;
    }
    return events;
}

static int open_event(int events_fd, const char *side, const char *call)
{
    char path[64], id[16] = "";
    snprintf(path, sizeof(path), "sys_%s_%s/id", side, call);
    int fd = openat(events_fd, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t length = read(fd, id, sizeof(id) - 1);
    close(fd);

    /* The program runs on every CPU, though the event is opened on one. */
    struct perf_event_attr event = {
        .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event), .config = strtoull(id, NULL, 10)};
    return length <= 0 ? -1
                       : (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool attach(struct probes *probes, struct bpf_program *program, int events_fd,
                   const char *side, const char *call)
{
    int event = open_event(events_fd, side, call);
    if (event < 0)
        return false;
    bool attached = links_keep(probes, bpf_program__attach_perf_event(program, event), NO_SERVER);
    if (!attached)
        close(event);
    return attached;
}

bool syscalls_attach(struct probes *probes, int events_fd, bool plain_processes)
{
    struct bpf_program *const entries[] = {
        [POSITIONED_ENTRY] = probes->bpf->progs.on_enter_positioned,
        [SEQUENTIAL_ENTRY] = probes->bpf->progs.on_enter_sequential,
        [EXIT_ENTRY] = probes->bpf->progs.on_enter_exit,
    };
    bool attached = true;
    for (size_t i = 0; i < LENGTH_OF(calls); i++) {
        enum entry entry = calls[i].entry;
        if ((calls[i].only_for_plain_processes && !plain_processes) ||
            (entry == NO_ENTRY && !probes->attached[HOOKS_IO_URING]))
            continue;
        if (entry != EXIT_ENTRY && probes->single_exits)
            attached &=
                attach(probes, probes->bpf->progs.on_leave, events_fd, "exit", calls[i].name);
        if (entry != NO_ENTRY)
            attached &= attach(probes, entries[entry], events_fd, "enter", calls[i].name);
    }
    return attached;
}
