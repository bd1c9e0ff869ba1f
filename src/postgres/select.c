/* Turns -p and -D, or their absence, into processes. */
#include "postgres.h"
#include "process.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define NEEDS_RIGHTS "run pgiotop with sudo, or see \"Privileges\" in its manual"

static void add(struct selection *selection, pid_t pid, pid_t postmaster_pid)
{
    for (size_t i = 0; i < selection->count; i++) {
        if (selection->items[i].pid == pid)
            return;
    }
    selection->items = xresize(selection->items, selection->count + 1, sizeof(struct selected));
    selection->items[selection->count++] = (struct selected){pid, postmaster_pid};
}

/* The directory is tried as this process sees it, then as the server does in its container. */
static bool runs_in(pid_t pid, const char *data_directory)
{
    struct stat running_in, named;
    if (process_stat(pid, "cwd", &running_in) != 0)
        return errno == EACCES;
    if (stat(data_directory, &named) == 0 && is_same_file(&running_in, &named))
        return true;
    int fd = data_directory[0] == '/' ? process_open_directory(pid, data_directory) : -1;
    bool same = fd >= 0 && fstat(fd, &named) == 0 && is_same_file(&running_in, &named);
    if (fd >= 0)
        close(fd);
    return same;
}

static bool share_executable(pid_t pid, pid_t other_pid)
{
    struct stat one, other;
    return process_stat(pid, "exe", &one) == 0 && process_stat(other_pid, "exe", &other) == 0 &&
           is_same_file(&one, &other);
}

struct selection select_postmasters(const char *data_directory, size_t *unreadable_count)
{
    struct selection selection = {0};
    struct process_list list = process_list_postgres(0);
    *unreadable_count = 0;
    for (size_t i = 0; i < list.count; i++) {
        pid_t pid = list.items[i].pid;
        if (share_executable(pid, list.items[i].parent_pid) ||
            (data_directory && !runs_in(pid, data_directory)))
            continue;
        enum postgres_role role = postgres_role_of(pid);
        *unreadable_count += role == POSTGRES_UNREADABLE;
        if (role == POSTGRES_POSTMASTER)
            add(&selection, pid, pid);
    }
    free(list.items);
    return selection;
}

static int select_clusters(struct selection *selection, const char *data_directory)
{
    size_t unreadable_count;
    *selection = select_postmasters(data_directory, &unreadable_count);
    if (selection->count > 1 && data_directory)
        return fail("%s is the data directory of %zu servers, in different containers; name one "
                    "with -p and its postmaster's PID, such as %d or %d",
                    data_directory, selection->count, selection->items[0].pid,
                    selection->items[1].pid);
    if (selection->count > 0)
        return 0;
    if (unreadable_count > 0)
        return fail("not permitted to inspect the PostgreSQL processes; " NEEDS_RIGHTS);
    if (!data_directory)
        return fail("no PostgreSQL server is running here; start one, or name a process with -p");
    if (access(data_directory, F_OK) != 0)
        return fail("-D %s: %s", data_directory, strerror(errno));
    return fail("no running server has the data directory %s; pgiotop check lists those that run",
                data_directory);
}

/* With -D, a PID may be the host's or the one that the server reports inside its container. */
static int select_in_cluster(struct selection *selection, pid_t postmaster_pid,
                             const struct options *options)
{
    struct process_list members = process_list_postgres(postmaster_pid);
    members.items = xresize(members.items, members.count + 1, sizeof(members.items[0]));
    members.count += process_facts_of(postmaster_pid, &members.items[members.count]);

    int status = 0;
    for (size_t p = 0; p < options->pid_count && status == 0; p++) {
        pid_t pid = options->pids[p], found = 0;
        for (size_t m = 0; m < members.count && status == 0; m++) {
            const struct process_facts *member = &members.items[m];
            if (member->pid != pid && member->inner_pid != pid)
                continue;
            if (found)
                status = fail("PID %d is ambiguous: it could mean host PID %d or %d; give the "
                              "host PID, without -D",
                              pid, found, member->pid);
            found = member->pid;
        }
        if (!found)
            status =
                fail("the server in %s has no process with PID %d", options->data_directory, pid);
        else
            add(selection, found, postmaster_pid);
    }
    free(members.items);
    return status;
}

/* The host PID of a server process that has this PID inside its container; 0 if there is none. */
static pid_t namesake_in_container(pid_t pid)
{
    struct process_list list = process_list_postgres(0);
    pid_t found = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (list.items[i].inner_pid == pid && list.items[i].pid != pid)
            found = list.items[i].pid;
    }
    free(list.items);
    return found;
}

static int select_pid(struct selection *selection, pid_t pid)
{
    struct process_facts facts;
    bool exists = process_facts_of(pid, &facts) && !facts.is_zombie;
    if (exists && facts.thread_group != pid)
        return fail("%d is a thread; give its process, -p %d", pid, facts.thread_group);

    enum postgres_role role = exists ? postgres_role_of(pid) : NOT_POSTGRES;
    if (role == POSTGRES_UNREADABLE)
        return fail("not permitted to inspect process %d; " NEEDS_RIGHTS, pid);
    pid_t namesake = role == NOT_POSTGRES ? namesake_in_container(pid) : 0;
    if (namesake)
        return fail("PID %d is ambiguous: it is a PostgreSQL process only inside a container; use "
                    "that one's host PID, -p %d, or add -D with its data directory",
                    pid, namesake);
    if (!exists)
        return fail("no process has PID %d; SELECT pg_backend_pid() gives a session's", pid);

    bool has_parent = role == POSTGRES_CHILD && share_executable(pid, facts.parent_pid);
    add(selection, pid, role == POSTGRES_POSTMASTER ? pid : has_parent ? facts.parent_pid : 0);
    return 0;
}

static bool proc_is_ours(void)
{
    char self[32] = "";
    return readlink("/proc/self", self, sizeof(self) - 1) > 0 && strtol(self, NULL, 10) == getpid();
}

int select_processes(struct selection *selection, const struct options *options)
{
    *selection = (struct selection){0};
    if (!proc_is_ours())
        return fail("/proc is missing or belongs to another PID namespace; mount this one's there");

    int status = 0;
    if (options->data_directory || options->pid_count == 0)
        status = select_clusters(selection, options->data_directory);
    if (status == 0 && options->data_directory && options->pid_count > 0) {
        selection->count = 0;
        status = select_in_cluster(selection, selection->items[0].pid, options);
    } else {
        for (size_t i = 0; i < options->pid_count && status == 0; i++)
            status = select_pid(selection, options->pids[i]);
    }
    if (status != 0) {
        free(selection->items);
        *selection = (struct selection){0};
    }
    return status;
}
