#include "kernel.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

/* A tracepoint program, by name. Whether its tracepoint exists is for the kernel's BTF to say. */
static const struct hook {
    const char *program;
    enum hook_family family;
    bool optional;
} hooks[] = {
    {"on_switch", HOOKS_CORE, false},
    {"on_new_task", HOOKS_CORE, false},
    {"on_exec", HOOKS_CORE, false},
    {"on_exit", HOOKS_CORE, false},
    {"on_enter_any", HOOKS_READ_CALLS, false},
    {"on_leave_any", HOOKS_READ_CALLS, false},
    {"on_ring_submit", HOOKS_IO_URING, false},
    {"on_ring_submit_sqe", HOOKS_IO_URING, true},
    {"on_ring_complete", HOOKS_IO_URING, false},
    {"on_ring_hand_off", HOOKS_IO_URING, false},
    {"on_ring_wait", HOOKS_IO_URING, false},
    {"on_ring_overflow", HOOKS_IO_URING, true},
    {"on_signal", HOOKS_WAKERS, false},
    {"on_bio_queued", HOOKS_BLOCK, false},
    {"on_bio_split", HOOKS_BLOCK, false},
    {"on_bio_refused", HOOKS_BLOCK, false},
    {"on_request_done", HOOKS_BLOCK, false},
};

static bool verbose;

static __attribute__((format(printf, 2, 0))) int
print_if_verbose(enum libbpf_print_level level, const char *format, va_list values)
{
    return verbose && level != LIBBPF_DEBUG ? vfprintf(stderr, format, values) : 0;
}

static struct bpf_program *program_of(const struct probes *probes, const struct hook *hook)
{
    return bpf_object__find_program_by_name(probes->bpf->obj, hook->program);
}

static bool has_tracepoint(const struct btf *kernel, const struct bpf_program *program)
{
    char type[64];
    snprintf(type, sizeof(type), "btf_trace_%s",
             strchr(bpf_program__section_name(program), '/') + 1);
    return btf__find_by_name_kind(kernel, type, BTF_KIND_TYPEDEF) > 0;
}

/* Verifying a program takes time, so only those that will be attached are loaded. */
static void choose_programs(struct probes *probes, const struct btf *kernel,
                            const struct probe_needs *needs)
{
    struct probes_bpf *bpf = probes->bpf;
    bool *attached = probes->attached;
    for (size_t family = 0; family < HOOK_FAMILIES; family++)
        attached[family] = true;
    attached[HOOKS_IO_URING] = needs->io_uring;

    bool old_submit = has_tracepoint(kernel, bpf->progs.on_ring_submit_sqe);
    for (size_t i = 0; i < LENGTH_OF(hooks); i++) {
        struct bpf_program *program = program_of(probes, &hooks[i]);
        bool exists = has_tracepoint(kernel, program);
        bpf_program__set_autoload(program, exists);
        attached[hooks[i].family] &=
            exists || hooks[i].optional || (program == bpf->progs.on_ring_submit && old_submit);
    }
    for (size_t i = 0; i < LENGTH_OF(hooks); i++) {
        if (!attached[hooks[i].family])
            bpf_program__set_autoload(program_of(probes, &hooks[i]), false);
    }

    if (probes->single_entries)
        bpf_program__set_autoload(bpf->progs.on_enter_any, false);
    if (probes->single_exits)
        bpf_program__set_autoload(bpf->progs.on_leave_any, false);
    bpf_program__set_autoload(bpf->progs.on_enter_positioned, probes->single_entries);
    bpf_program__set_autoload(bpf->progs.on_enter_exit, probes->single_entries);
    bpf_program__set_autoload(bpf->progs.on_leave, probes->single_exits);
    bpf_program__set_autoload(bpf->progs.on_enter_sequential,
                              probes->single_entries && needs->plain_processes);
    bpf_program__set_autoload(bpf->progs.on_buffer_done, needs->deep);
    bpf_program__set_autoload(bpf->progs.on_stream_next, needs->deep);
    bpf_program__set_autoload(bpf->progs.on_stream_reset, needs->deep);
    bpf->rodata->kernel_can_cast =
        btf__find_by_name_kind(kernel, "bpf_rdonly_cast", BTF_KIND_FUNC) > 0;
}

/*
 * libbpf 1.1 looks for an absent weak kfunc among the modules, and without CAP_SYS_ADMIN that fails
 * the whole load. It lists the modules only once, so this spends the attempt where it may fail.
 */
static void exhaust_module_search(struct probes_bpf *bpf)
{
    if (!bpf->rodata->kernel_can_cast)
        bpf_program__set_attach_target(bpf->progs.on_switch, 0, "no_such_tracepoint");
}

static const char *load(struct probes *probes, const struct probe_needs *needs)
{
    probes->bpf = probes_bpf__open();
    if (!probes->bpf)
        return "open the probes";
    struct btf *kernel = btf__load_vmlinux_btf();
    if (!kernel)
        return "read the kernel's BTF, which may be too new for this libbpf";
    choose_programs(probes, kernel, needs);
    btf__free(kernel);
    exhaust_module_search(probes->bpf);

    /* With its top bits 01, no address or thread id is mapped to 0. */
    __u64 salt = 0;
    if (getrandom(&salt, sizeof(salt), GRND_INSECURE) != sizeof(salt))
        return "get random numbers";
    probes->bpf->rodata->page_bytes = (__u64)getpagesize();
    probes->bpf->rodata->id_salt = (salt & INT64_MAX) | UINT64_C(1) << 62;
    return probes_bpf__load(probes->bpf) == 0 ? NULL : "load the probes";
}

static const char *attach(struct probes *probes, const struct probe_needs *needs, int events_fd)
{
    for (size_t i = 0; i < LENGTH_OF(hooks); i++) {
        struct bpf_program *program = program_of(probes, &hooks[i]);
        if (bpf_program__autoload(program) &&
            !links_keep(probes, bpf_program__attach(program), NO_SERVER))
            probes->attached[hooks[i].family] = false;
    }
    if (!probes->attached[HOOKS_CORE])
        return "attach to the scheduler's tracepoints";
    if (probes->single_entries)
        probes->attached[HOOKS_READ_CALLS] &=
            syscalls_attach(probes, events_fd, needs->plain_processes);

    probes->adopt_iterator = bpf_program__attach(probes->bpf->progs.adopt_tasks);
    probes->sample_iterator = bpf_program__attach(probes->bpf->progs.sample_tasks);
    probes->bpf->bss->process_gaps = GAP_NOT_POSTGRES | kernel_gaps(probes, IO_METHOD_IO_URING);
    return probes->adopt_iterator && probes->sample_iterator ? NULL : "iterate over tasks";
}

struct probes *probes_open(const struct probe_needs *needs)
{
    if (obstacles_check() != 0)
        return NULL;
    verbose = needs->verbose;
    libbpf_set_print(print_if_verbose);

    struct probes *probes = xalloc(1, sizeof(*probes));
    int events_fd = syscalls_open_events();
    probes->single_entries = events_fd >= 0;
    /* The exit of all calls costs a reader less and other calls more, so it suits a close look. */
    probes->single_exits = probes->single_entries && (needs->whole_servers || !needs->io_uring);
    probes->deep = needs->deep;
    const char *failed_step = load(probes, needs);
    if (!failed_step)
        failed_step = attach(probes, needs, events_fd);
    int error = errno;
    if (events_fd >= 0)
        close(events_fd);
    if (!failed_step)
        return probes;
    obstacles_explain(failed_step, error);
    probes_close(probes);
    return NULL;
}

void probes_close(struct probes *probes)
{
    if (!probes)
        return;
    links_release_all(probes);
    bpf_link__destroy(probes->adopt_iterator);
    bpf_link__destroy(probes->sample_iterator);
    probes_bpf__destroy(probes->bpf);
    free(probes);
}

bool probes_have(const struct probes *probes, enum hook_family family)
{
    return probes->attached[family];
}

bool probes_hook_single_calls(const struct probes *probes)
{
    return probes->single_entries;
}

uint32_t kernel_gaps(const struct probes *probes, int io_method)
{
    bool sees_reads = probes->attached[HOOKS_READ_CALLS] && io_method <= IO_METHOD_IO_URING &&
                      (io_method != IO_METHOD_IO_URING || probes->attached[HOOKS_IO_URING]);
    return (sees_reads ? 0 : GAP_READ_PROBES) |
           (probes->attached[HOOKS_BLOCK] ? 0 : GAP_DEVICE_PROBES);
}

int kernel_iterate(struct bpf_link *iterator)
{
    int fd = bpf_iter_create(bpf_link__fd(iterator));
    if (fd < 0)
        return -1;
    char nothing;
    ssize_t got;
    while ((got = read(fd, &nothing, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    close(fd);
    return got < 0 ? -1 : 0;
}

uint64_t kernel_missed_events(const struct probes *probes)
{
    uint64_t missed = 0;
    struct bpf_program *program;
    bpf_object__for_each_program (program, probes->bpf->obj) {
        struct bpf_prog_info info = {0};
        __u32 info_bytes = sizeof(info);
        if (bpf_program__autoload(program) &&
            bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &info_bytes) == 0)
            missed += info.recursion_misses;
    }
    return missed;
}
