/* Connections are short, so that none stands in the way of DROP DATABASE or a shutdown. */
#include "postgres.h"
#include "process.h"

#include <libpq-fe.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DATABASES_QUERY                                                                            \
    "SELECT oid, datname FROM pg_catalog.pg_database WHERE datallowconn AND oid "                  \
    "OPERATOR(pg_catalog.=) $1::pg_catalog.oid"

#define RELATIONS_QUERY                                                                            \
    "SELECT pg_catalog.pg_relation_filenode(oid::pg_catalog.regclass), oid::pg_catalog.regclass "  \
    "FROM pg_catalog.pg_class WHERE pg_catalog.pg_relation_filenode(oid::pg_catalog.regclass) "    \
    "OPERATOR(pg_catalog.=) ANY ($1::pg_catalog.oid[]) ORDER BY 1"

/* Without an '=' or a scheme, libpq takes it for the name of a database. */
int name_lookup_check(const char *conninfo)
{
    if (!conninfo || (!strchr(conninfo, '=') && !strstr(conninfo, "://")))
        return 0;
    PQconninfoOption *parsed = PQconninfoParse(conninfo, NULL);
    PQconninfoFree(parsed);
    /* libpq's own message can quote the password. */
    return parsed ? 0 : fail("--names: give key=value pairs, or a postgresql:// URI");
}

static void note_error(struct name_lookup *lookup, const char *message)
{
    if (!lookup->error[0])
        snprintf(lookup->error, sizeof(lookup->error), "%.*s", (int)strcspn(message, "\n"),
                 message);
}

/* A connection string may lead to another cluster, whose names would be wrong. */
static bool reaches(PGconn *connection, const struct server *server)
{
    PGresult *result = PQexec(connection, "SET statement_timeout = '3s'; "
                                          "SELECT pg_catalog.pg_backend_pid()");
    long backend_pid = PQntuples(result) == 1 ? strtol(PQgetvalue(result, 0, 0), NULL, 10) : 0;
    PQclear(result);

    struct process_list children = process_list_postgres(server->pid);
    bool found = false;
    for (size_t i = 0; i < children.count; i++)
        found |= children.items[i].inner_pid == backend_pid;
    free(children.items);
    return found;
}

/* Only this thread changes. The raw calls are needed because libc's change every thread. */
static void act_as(uid_t uid, gid_t gid)
{
    syscall(SYS_setresuid, -1, 0, -1);
    syscall(SYS_setresgid, -1, gid, -1);
    syscall(SYS_setresuid, -1, uid, -1);
}

static const char *unless_set(const char *variable, const char *value)
{
    return getenv(variable) ? NULL : value;
}

/* By default through the server's own socket, as its own user, which peer authentication admits. */
static PGconn *connect_to(struct name_lookup *lookup, const struct server *server,
                          const char *database)
{
    char host[32] = "localhost", port[16];
    int directory = server->socket_directory[0] == '/'
                        ? process_open_directory(server->pid, server->socket_directory)
                        : -1;
    if (directory >= 0)
        snprintf(host, sizeof(host), "/proc/self/fd/%d", directory);
    snprintf(port, sizeof(port), "%d", server->port);

    /* Later entries win, and only the first dbname is expanded as a connection string. */
    bool own_settings = lookup->conninfo && *lookup->conninfo;
    const char *keys[] = {"host",
                          "port",
                          "user",
                          "connect_timeout",
                          "fallback_application_name",
                          "client_encoding",
                          "dbname",
                          "dbname",
                          NULL};
    const char *values[] = {host,
                            port,
                            unless_set("PGUSER", "postgres"),
                            "3",
                            "pgiotop",
                            "UTF8",
                            own_settings ? lookup->conninfo : "dbname=postgres",
                            database,
                            NULL};
    struct process_facts owner;
    bool as_owner = !own_settings && !getenv("PGUSER") && getuid() == 0 &&
                    process_facts_of(server->pid, &owner);
    if (as_owner)
        act_as(owner.uid, owner.gid);
    PGconn *connection = PQconnectdbParams(keys, values, true);
    if (as_owner)
        act_as(0, getgid());
    if (directory >= 0)
        close(directory);

    if (PQstatus(connection) != CONNECTION_OK)
        note_error(lookup, PQerrorMessage(connection));
    else if (!reaches(connection, server))
        note_error(lookup, "the connection leads to another server");
    else
        return connection;
    PQfinish(connection);
    return NULL;
}

static PGresult *ask(struct name_lookup *lookup, PGconn *connection, const char *query,
                     const char *parameter)
{
    PGresult *result = PQexecParams(connection, query, 1, NULL, &parameter, NULL, NULL, 0);
    if (PQresultStatus(result) != PGRES_TUPLES_OK)
        note_error(lookup, PQerrorMessage(connection));
    return result;
}

/* The names are of one database, in the order of their file numbers. */
static void name_relations(struct name_lookup *lookup, PGconn *connection, const char *database,
                           struct relation_name_record *names, size_t count)
{
    char *list = xalloc(count + 1, sizeof("4294967295,"));
    char *end = list;
    for (size_t i = 0; i < count; i++)
        end += sprintf(end, "%c%u", i ? ',' : '{', names[i].relation.relfilenode);
    *end = '}';

    PGresult *result = ask(lookup, connection, RELATIONS_QUERY, list);
    size_t at = 0;
    for (int row = 0; row < PQntuples(result); row++) {
        unsigned long relfilenode = strtoul(PQgetvalue(result, row, 0), NULL, 10);
        while (at + 1 < count && names[at].relation.relfilenode < relfilenode)
            at++;
        if (names[at].relation.relfilenode == relfilenode) {
            COPY_TEXT(names[at].database, database);
            COPY_TEXT(names[at].name, PQgetvalue(result, row, 1));
        }
    }
    PQclear(result);
    free(list);
}

static void name_in_database(struct name_lookup *lookup, PGconn *first_connection,
                             struct relation_name_record *names, size_t count)
{
    if (names->relation.database_oid == 0) {
        name_relations(lookup, first_connection, "(shared)", names, count);
        return;
    }
    char oid[16];
    snprintf(oid, sizeof(oid), "%u", names->relation.database_oid);
    PGresult *result = ask(lookup, first_connection, DATABASES_QUERY, oid);
    const char *database = PQntuples(result) == 1 ? PQgetvalue(result, 0, 1) : NULL;
    if (database && strcmp(database, PQdb(first_connection)) == 0) {
        name_relations(lookup, first_connection, database, names, count);
    } else if (database) {
        PGconn *connection = connect_to(lookup, lookup->servers[names->server], database);
        if (connection)
            name_relations(lookup, connection, database, names, count);
        PQfinish(connection);
    }
    PQclear(result);
}

static uint64_t place_of(const struct relation_name_record *name)
{
    return (uint64_t)name->server << 32 | name->relation.database_oid;
}

static int by_place(const void *one, const void *other)
{
    const struct relation_name_record *a = one, *b = other;
    if (place_of(a) != place_of(b))
        return place_of(a) < place_of(b) ? -1 : 1;
    return (a->relation.relfilenode > b->relation.relfilenode) -
           (a->relation.relfilenode < b->relation.relfilenode);
}

void name_lookup_run(struct name_lookup *lookup)
{
    struct relation_name_record *names = lookup->names;
    qsort(names, lookup->count, sizeof(*names), by_place);
    PGconn *connection = NULL;
    for (size_t first = 0, end = 0; first < lookup->count; first = end) {
        while (end < lookup->count && place_of(&names[end]) == place_of(&names[first]))
            end++;
        if (first == 0 || names[first].server != names[first - 1].server) {
            PQfinish(connection);
            connection = connect_to(lookup, lookup->servers[names[first].server], NULL);
        }
        if (connection)
            name_in_database(lookup, connection, &names[first], end - first);
    }
    PQfinish(connection);
}
