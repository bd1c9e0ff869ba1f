#include "names.h"

#include "snapshot.h"
#include "table.h"

#include <pthread.h>

#define ASK_EVERY_NS (NS_PER_SECOND / 2)

struct known_process {
    uint32_t pid;
    uint32_t server;
    UT_hash_handle hh;
};

struct known_relation {
    struct {
        struct relation_id relation;
        uint32_t server;
    } key;
    UT_hash_handle hh;
};

struct names {
    const char *conninfo;
    const struct watch *watch;
    const struct record_sink *sink;
    struct known_process *processes;
    struct known_relation *relations; /* in the order in which they were seen */
    struct known_relation *first_unasked;

    /* The thread has the lookup to itself until it is joined. */
    struct name_lookup lookup;
    pthread_t thread;
    bool asking;
    uint64_t asked_ns;
    bool complained;
};

struct names *names_new(const char *conninfo, const struct watch *watch,
                        const struct record_sink *sink)
{
    if (name_lookup_check(conninfo) != 0)
        return NULL;
    struct names *names = xalloc(1, sizeof(*names));
    *names = (struct names){.conninfo = conninfo, .watch = watch, .sink = sink};
    return names;
}

void names_free(struct names *names)
{
    if (!names)
        return;
    if (names->asking)
        pthread_join(names->thread, NULL);
    free(names->lookup.names);
    TABLE_RELEASE(names->processes, free);
    TABLE_RELEASE(names->relations, free);
    free(names);
}

static void notice_sample(struct names *names, const struct sample_record *sample,
                          struct known_process *process)
{
    if (sample->head.flags & SAMPLE_EXITED) {
        if (process)
            HASH_DEL(names->processes, process);
        free(process);
        return;
    }
    if (!process) {
        process = xalloc(1, sizeof(*process));
        process->pid = sample->head.pid;
        TABLE_ADD(names->processes, pid, process);
    }
    process->server = sample->server;
}

static void notice_relation(struct names *names, struct relation_id relation, uint32_t server)
{
    struct known_relation wanted = {.key = {relation, server}}, *known;
    TABLE_FIND(names->relations, wanted.key, known);
    if (known || server == NO_SERVER || HASH_COUNT(names->relations) == MAX_RELATION_ROWS)
        return;
    known = xalloc(1, sizeof(*known));
    known->key = wanted.key;
    TABLE_ADD(names->relations, key, known);
    if (!names->first_unasked)
        names->first_unasked = known;
}

void names_notice(struct names *names, const struct record *record)
{
    struct known_process *process;
    TABLE_FIND(names->processes, record->pid, process);
    if (record->type == RECORD_SAMPLE)
        notice_sample(names, (const struct sample_record *)record, process);
    else if (process &&
             (record->type == RECORD_READ_SUBMITTED || record->type == RECORD_QUICK_READ))
        notice_relation(names, ((const struct read_record *)record)->relation, process->server);
    else if (process && record->type == RECORD_BUFFER_HIT)
        notice_relation(names, ((const struct buffer_hit_record *)record)->relation,
                        process->server);
}

static void *run_lookup(void *lookup)
{
    name_lookup_run(lookup);
    return NULL;
}

static void ask(struct names *names)
{
    struct name_lookup *lookup = &names->lookup;
    free(lookup->names);
    *lookup = (struct name_lookup){.conninfo = names->conninfo};
    for (; names->first_unasked; names->first_unasked = names->first_unasked->hh.next) {
        const struct known_relation *known = names->first_unasked;
        if (powerof2(lookup->count))
            lookup->names = xresize(lookup->names, lookup->count * 2, sizeof(*lookup->names));
        lookup->names[lookup->count++] = (struct relation_name_record){
            .head = RECORD_HEAD(*lookup->names, RECORD_RELATION_NAME, 0),
            .relation = known->key.relation,
            .server = known->key.server};
        lookup->servers[known->key.server] = watch_server(names->watch, known->key.server);
    }
    names->asked_ns = monotonic_ns();
    names->asking = pthread_create(&names->thread, NULL, run_lookup, lookup) == 0;
}

static void collect(struct names *names, bool wait)
{
    if (!names->asking ||
        (wait ? pthread_join(names->thread, NULL) : pthread_tryjoin_np(names->thread, NULL)) != 0)
        return;
    names->asking = false;
    for (size_t i = 0; i < names->lookup.count; i++) {
        if (names->lookup.names[i].name[0])
            record_send(names->sink, &names->lookup.names[i]);
    }
    if (names->lookup.error[0] && !names->complained) {
        remark("relations stay unnamed; try --names='user=... host=...': %s", names->lookup.error);
        names->complained = true;
    }
}

void names_exchange(struct names *names, bool finish)
{
    collect(names, finish);
    if (!names->asking && names->first_unasked &&
        (finish || monotonic_ns() - names->asked_ns >= ASK_EVERY_NS))
        ask(names);
    if (finish)
        collect(names, true);
}
