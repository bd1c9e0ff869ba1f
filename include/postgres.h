/*
 * What pgiotop knows about PostgreSQL's binaries and running servers. The binary and the memory
 * belong to a less privileged user, so nothing read from them is trusted.
 */
#pragma once

#include "options.h"
#include "probe.h"

/* An executable, open by descriptor so that it may have been replaced or deleted. */
struct binary;

/* Takes the descriptor over. NULL if it is no PostgreSQL server for this machine. */
struct binary *binary_open(int fd);
void binary_close(struct binary *binary);
int binary_fd(const struct binary *binary);

/* The address before relocation, or 0. bytes may be NULL. */
uint64_t binary_symbol(struct binary *binary, const char *name, uint64_t *bytes);

/* The file offset at which to probe the function at that address; 0 if there is none. */
uint64_t binary_entry_offset(struct binary *binary, uint64_t address);

#define MAX_USDT_ARGUMENTS 12
#define MAX_SITES_OF_PROBE 64

struct usdt_note {
    uint64_t file_offset;
    size_t argument_count;
    struct usdt_argument
        arguments[MAX_USDT_ARGUMENTS]; /* bytes is 0 in one that is not understood */
};

/* The sites of one of PostgreSQL's USDT probes. */
size_t usdt_find(struct binary *binary, const char *name,
                 struct usdt_note notes[MAX_SITES_OF_PROBE]);

/* Parses a note's argument text, which is in the assembler syntax of this machine. */
void usdt_parse_arguments(const char *text, struct usdt_note *note);

struct server {
    struct binary *binary;
    pid_t pid;          /* of the postmaster */
    uint64_t load_bias; /* the same in all its children */
    struct server_record record;
    struct probed_server probed;
    uint64_t setting_addresses[sizeof(struct server_settings) / sizeof(__s32)];
    char socket_directory[256]; /* the first; empty if there is none */
    int port;
};

enum postgres_role {
    NOT_POSTGRES,
    POSTGRES_POSTMASTER,
    POSTGRES_CHILD,
    POSTGRES_UNREADABLE
};

/* For POSTGRES_UNREADABLE, errno says why. */
enum postgres_role postgres_role_of(pid_t pid);

enum server_state {
    SERVER_OPENED,
    SERVER_NOT_READY,
    SERVER_UNSUPPORTED
};

/* Learns the build and the settings. Unless it returns SERVER_OPENED there is nothing to close. */
enum server_state server_open(struct server *server, pid_t postmaster_pid);
void server_close(struct server *server);

/* Returns whether the record changed. */
bool server_refresh_settings(struct server *server);

/* The address, before relocation, of the function that hands reads to I/O workers; or 0. */
uint64_t server_hand_over_function(const struct server *server);

/* A process that the options select. */
struct selected {
    pid_t pid;
    pid_t postmaster_pid; /* 0 if it is not PostgreSQL; its own PID for a postmaster */
};

struct selection {
    struct selected *items;
    size_t count;
};

/* Resolves -p and -D, or finds every cluster. Returns 0, or -1 after saying why. */
int select_processes(struct selection *selection, const struct options *options);

/* The running postmasters; with a directory, only its own. Says nothing. */
struct selection select_postmasters(const char *data_directory, size_t *unreadable_count);

/*
 * The statement with each constant replaced by "?", and without comments. What cannot be scanned
 * is replaced by "...". The caller frees it.
 */
char *statement_without_literals(const char *text);

/* A question to the servers' catalogs. It is the only thing for which pgiotop connects. */
struct name_lookup {
    const char *conninfo; /* may be NULL */
    const struct server *servers[MAX_SERVERS];
    struct relation_name_record *names; /* gets the names of those that are found */
    size_t count;
    char error[256]; /* the first */
};

/* Returns 0, or -1 after saying what is wrong with the connection string. */
int name_lookup_check(const char *conninfo);

/* Needs a thread of its own, whose user it changes while it connects. */
void name_lookup_run(struct name_lookup *lookup);
