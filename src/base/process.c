#include "process.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

struct entry_path {
    char text[64];
};

static struct entry_path path_of(pid_t pid, const char *entry)
{
    struct entry_path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/%s", pid, entry);
    return path;
}

int process_open(pid_t pid, const char *entry, int flags)
{
    return open(path_of(pid, entry).text, flags | O_CLOEXEC);
}

int process_stat(pid_t pid, const char *entry, struct stat *status)
{
    return stat(path_of(pid, entry).text, status);
}

ssize_t process_read_entry(pid_t pid, const char *entry, char *text, size_t capacity)
{
    int fd = process_open(pid, entry, O_RDONLY);
    ssize_t length = fd < 0 ? -1 : read(fd, text, capacity - 1);
    text[MAX(length, 0)] = '\0';
    if (fd >= 0)
        close(fd);
    return length;
}

int process_open_directory(pid_t pid, const char *path)
{
    int root = process_open(pid, "root", O_PATH);
    if (root < 0)
        return -1;
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
    close(root);
    return fd;
}

/* The last number on the line. The kernel escapes line breaks in the command name. */
static long last_number(const char *status, const char *label)
{
    const char *line = strstr(status, label);
    if (!line)
        return -1;
    const char *tab = memrchr(line + 1, '\t', strcspn(line + 1, "\n"));
    return tab ? strtol(tab, NULL, 10) : -1;
}

bool process_facts_of(pid_t pid, struct process_facts *facts)
{
    char status[8192];
    if (process_read_entry(pid, "status", status, sizeof(status)) <= 0)
        return false;
    long inner_pid = last_number(status, "\nNSpid:");
    *facts = (struct process_facts){.pid = pid,
                                    .parent_pid = (pid_t)last_number(status, "\nPPid:"),
                                    .thread_group = (pid_t)last_number(status, "\nTgid:"),
                                    .inner_pid = inner_pid > 0 ? (pid_t)inner_pid : pid,
                                    .uid = (uid_t)last_number(status, "\nUid:"),
                                    .gid = (gid_t)last_number(status, "\nGid:"),
                                    .is_zombie = strstr(status, "\nState:\tZ") != NULL};
    return true;
}

/* One short read of "PID (NAME) STATE PARENT ..." decides for most processes. */
static bool is_candidate(pid_t pid, pid_t parent_pid)
{
    char line[128];
    process_read_entry(pid, parent_pid ? "stat" : "comm", line, sizeof(line));
    if (!parent_pid)
        return strstr(line, "postgres") || strstr(line, "postmaster");
    const char *name_end = strrchr(line, ')');
    return name_end && strlen(name_end) > 4 && strtol(name_end + 4, NULL, 10) == parent_pid;
}

struct process_list process_list_postgres(pid_t parent_pid)
{
    struct process_list list = {0};
    DIR *directory = opendir("/proc");
    if (!directory)
        return list;
    for (struct dirent *entry; (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process_facts facts;
        if (pid <= 0 || !is_candidate(pid, parent_pid) || !process_facts_of(pid, &facts) ||
            facts.is_zombie)
            continue;
        if (powerof2(list.count))
            list.items = xresize(list.items, list.count * 2, sizeof(facts));
        list.items[list.count++] = facts;
    }
    closedir(directory);
    return list;
}

static ssize_t read_some(pid_t pid, uint64_t address, void *to, size_t bytes)
{
    struct iovec local = {to, bytes};
    struct iovec remote = {(void *)(uintptr_t)address, bytes};
    return address ? process_vm_readv(pid, &local, 1, &remote, 1, 0) : -1;
}

bool process_read_memory(pid_t pid, uint64_t address, void *to, size_t bytes)
{
    return read_some(pid, address, to, bytes) == (ssize_t)bytes;
}

void process_read_text(pid_t pid, uint64_t pointer_address, char *text, size_t capacity)
{
    uint64_t address = 0;
    process_read_memory(pid, pointer_address, &address, sizeof(address));
    ssize_t length = read_some(pid, address, text, capacity - 1);
    /* Whatever lay beyond the text is the server's business. */
    size_t end = length > 0 ? strnlen(text, (size_t)length) : 0;
    memset(text + end, 0, capacity - end);
}
