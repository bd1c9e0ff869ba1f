/* Tries everything that observing needs, and watches nothing. */
#include "commands.h"
#include "display.h"
#include "output_file.h"
#include "probes.h"
#include "snapshot.h"

#include <string.h>
#include <sys/utsname.h>

#define TEXT_COLUMNS 78

static const struct {
    const char *name;
    const char *without_it;
} families[HOOK_FAMILIES] = {
    [HOOKS_CORE] = {"scheduler and process tracepoints", ""},
    [HOOKS_READ_CALLS] = {"system call tracepoints", "no read can be seen"},
    [HOOKS_IO_URING] = {"io_uring tracepoints", "io_method=io_uring cannot be observed"},
    [HOOKS_WAKERS] = {"signal tracepoint", "a wait for another backend's read may pass as its own"},
    [HOOKS_BLOCK] = {"block tracepoints", "the device metrics are unknown"},
};

static void write_item(FILE *out, bool good, const char *name, const char *trouble)
{
    fprintf(out, "  %-8s%s%s%s\n", good ? "ok" : "missing", name, good ? "" : ": ",
            good ? "" : trouble);
}

static bool is_io_uring_allowed(void)
{
    FILE *file = fopen("/proc/sys/kernel/io_uring_disabled", "re");
    bool allowed = !file || fgetc(file) == '0';
    if (file)
        fclose(file);
    return allowed;
}

static void write_kernel(FILE *out, const struct probes *probes)
{
    struct utsname system;
    uname(&system);
    fprintf(out, "Linux %s on %s\n", system.release, system.machine);
    write_item(out, probes != NULL, "privileges, BTF and BPF", "see the message on stderr");
    if (!probes)
        return;
    for (size_t i = 0; i < HOOK_FAMILIES; i++)
        write_item(out, probes_have(probes, i), families[i].name, families[i].without_it);
    write_item(out, probes_hook_single_calls(probes), "tracefs",
               "every system call on the host costs a little more; run as root");
    write_item(out, is_io_uring_allowed(), "io_uring for servers",
               "sysctl kernel.io_uring_disabled restricts it; set 0, or use worker");
}

static void write_gap(FILE *out, uint32_t gap)
{
    int column = fprintf(out, "  unknown");
    for (size_t i = 0; i < METRIC_COUNT; i++) {
        if (!(metrics[i].spoiled_by & gap))
            continue;
        if (column + 1 + (int)strlen(metrics[i].name) > TEXT_COLUMNS)
            column = fprintf(out, "\n%9s", "") - 1;
        column += fprintf(out, " %s", metrics[i].name);
    }
    fprintf(out, "%s\n          because %s\n",
            gap == GAP_STATEMENTS        ? " statements"
            : gap == GAP_HIT_PROBES      ? " (by relation)"
            : gap == GAP_PARALLEL_PROBES ? " (in parallel queries)"
                                         : "",
            gap_reason(gap));
}

static void write_setting(FILE *out, const char *name, int value, const char *unit)
{
    if (value >= 0)
        fprintf(out, "  %-28s%d%s\n", name, value, unit);
}

static void write_settings(FILE *out, const struct server_record *record)
{
    const struct server_settings *settings = &record->settings;
    fprintf(out, "  %-28s%s, %s I/O\n", "io_method", io_method_name(record),
            uses_direct_io(record) ? "direct" : "buffered");
    write_setting(out, "effective_io_concurrency", settings->effective_io_concurrency, "");
    write_setting(out, "maintenance_io_concurrency", settings->maintenance_io_concurrency, "");
    write_setting(out, "io_max_concurrency", settings->io_max_concurrency, "");
    write_setting(out, "io_combine_limit", settings->io_combine_limit, " blocks");
    if (settings->io_method == IO_METHOD_WORKER)
        write_setting(out, record->major_version > 18 ? "io_max_workers" : "io_workers",
                      settings->io_workers, "");
    write_setting(out, "shared_buffers", settings->shared_buffers, " blocks");
    write_setting(out, "pins for one backend", settings->pin_limit, " blocks");
}

static void write_server(FILE *out, struct server *server, struct probes *probes)
{
    const struct server_record *record = &server->record;
    char *version = inert_text(record->version), *directory = inert_text(record->data_directory);
    fprintf(out, "\nPostgreSQL %s in %s, postmaster PID %d\n", version, directory, server->pid);
    free(version);
    free(directory);
    write_settings(out, record);
    fprintf(out, "  %-28s%s\n", "layout",
            record->head.flags & SERVER_LAYOUT_FROM_DWARF
                ? "from the binary's DWARF"
                : "that of stock builds, checked while watching");
    write_item(out, record->head.flags & SERVER_HAS_USDT, "USDT probes",
               "calls are unknown; configure with --enable-dtrace");
    if (!probes)
        return;

    probes_attach_server(probes, server, false);
    uint32_t gaps = record->gaps;
    /* Per-block probes would slow the server even for this moment, so they are only looked for. */
    if (record->head.flags & SERVER_HAS_USDT)
        gaps &= ~(uint32_t)GAP_HIT_PROBES;
    if (record->major_version >= 18)
        gaps &= ~(uint32_t)GAP_STREAM_PROBES;
    fprintf(out, "  %-8s%s (look-ahead and hits by relation with --deep)\n", "ok",
            gaps ? "every other metric" : "every metric");
    for (uint32_t gap = 1; gap <= gaps; gap <<= 1) {
        if (gaps & gap)
            write_gap(out, gap);
    }
}

static void write_process(FILE *out, struct selected selected, struct probes *probes)
{
    struct server server;
    enum server_state state = selected.postmaster_pid
                                  ? server_open(&server, selected.postmaster_pid)
                                  : SERVER_UNSUPPORTED;
    if (state == SERVER_OPENED) {
        write_server(out, &server, probes);
        server_close(&server);
    } else if (state == SERVER_NOT_READY) {
        fprintf(out, "\nThe server with PID %d is starting or stopping\n", selected.postmaster_pid);
    } else {
        fprintf(
            out,
            "\nProcess %d is not PostgreSQL 15 or later; with -p it gets the kernel's metrics\n",
            selected.pid);
    }
}

static int find_servers(struct selection *selection, const struct options *options, FILE *out)
{
    if (options->pid_count > 0 || options->data_directory)
        return select_processes(selection, options);
    size_t unreadable_count;
    *selection = select_postmasters(NULL, &unreadable_count);
    if (unreadable_count > 0)
        fputs("\nSome PostgreSQL processes cannot be inspected; run pgiotop with sudo\n", out);
    else if (selection->count == 0)
        fputs("\nNo PostgreSQL server is running\n", out);
    return unreadable_count > 0 ? -1 : 0;
}

int run_check(const struct options *options)
{
    if (options->capture_path) {
        fail("check looks at the live system; pgiotop report -r says what a capture holds");
        return EXIT_MISUSE;
    }
    struct output_file file;
    if (output_open(&file, options->output_path, MODE_SHARED) != 0)
        return EXIT_FAILURE;
    struct probes *probes = probes_open(&(struct probe_needs){
        .whole_servers = true, .io_uring = true, .verbose = options->verbose});
    output_begin(&file);
    write_kernel(file.stream, probes);

    struct selection selection;
    int status = find_servers(&selection, options, file.stream);
    for (size_t i = 0; i < selection.count; i++) {
        pid_t postmaster_pid = selection.items[i].postmaster_pid;
        if (i == 0 || !postmaster_pid || postmaster_pid != selection.items[i - 1].postmaster_pid)
            write_process(file.stream, selection.items[i], probes);
    }
    free(selection.items);
    status |= output_close(&file) | (probes == NULL);
    probes_close(probes);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
