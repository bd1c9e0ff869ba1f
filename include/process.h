/* Other processes, as /proc shows them. Nothing here writes to one or signals it. */
#pragma once

#include "base.h"

#include <sys/stat.h>
#include <sys/types.h>

struct process_facts {
    pid_t pid;
    pid_t parent_pid;
    pid_t thread_group;
    pid_t inner_pid; /* in its own PID namespace, which is what pg_backend_pid() gives */
    uid_t uid;
    gid_t gid;
    bool is_zombie;
};

struct process_list {
    struct process_facts *items;
    size_t count;
};

/* False if it does not exist. */
bool process_facts_of(pid_t pid, struct process_facts *facts);

/* The children of parent_pid; for 0, all whose command name has "postgres" or "postmaster" in it.
 */
struct process_list process_list_postgres(pid_t parent_pid);

/* These take the name of an entry in /proc/PID, and return as open(2) and stat(2) do. */
int process_open(pid_t pid, const char *entry, int flags);
int process_stat(pid_t pid, const char *entry, struct stat *status);

/* Reads at most capacity - 1 bytes of the entry and terminates them. Returns the length or -1. */
ssize_t process_read_entry(pid_t pid, const char *entry, char *text, size_t capacity);

/* Opens a directory as the process sees it, for use as a path only. */
int process_open_directory(pid_t pid, const char *path);

bool process_read_memory(pid_t pid, uint64_t address, void *to, size_t bytes);

/* Follows the char pointer at the address. Gives "" if that fails. */
void process_read_text(pid_t pid, uint64_t pointer_address, char *text, size_t capacity);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}
