#include "state.h"

static void append(struct rows *rows, struct row *row)
{
    if (powerof2(rows->count))
        rows->items = xresize(rows->items, rows->count * 2, sizeof(struct row *));
    rows->items[rows->count++] = row;
}

static struct entry *add_entry(struct row_table *table, size_t entry_bytes)
{
    struct entry *entry = xalloc(1, entry_bytes);
    entry->row.kind = table->kind;
    append(table->rows, &entry->row);
    return entry;
}

static void index_entry(struct row_table *table, struct entry *entry, struct row_key key)
{
    entry->key = key;
    entry->in_table = true;
    TABLE_ADD(table->by_key, key, entry);
}

static void unindex_entry(struct row_table *table, struct entry *entry)
{
    if (entry->in_table && table->by_key)
        HASH_DEL(table->by_key, entry);
    entry->in_table = false;
    table->latest = NULL;
}

static struct entry *search_table(struct row_table *table, struct row_key key)
{
    TABLE_FIND(table->by_key, key, table->latest);
    return table->latest;
}

/* Records come in runs for the same row. */
static inline struct entry *find_entry(struct row_table *table, struct row_key key)
{
    struct entry *latest = table->latest;
    bool same = latest && latest->key.id == key.id && latest->key.server == key.server;
    return same ? latest : search_table(table, key);
}

static struct entry *find_or_add_entry(struct row_table *table, struct row_key key)
{
    struct entry *entry = find_entry(table, key);
    if (entry || table->other)
        return entry ? entry : table->other;

    entry = add_entry(table, sizeof(*entry));
    if (table->rows->count > table->limit) {
        entry->row.is_other = true;
        table->other = entry;
    } else {
        index_entry(table, entry, key);
    }
    return entry;
}

void rows_init(struct model *model)
{
    struct snapshot *snapshot = &model->snapshot;
    snapshot->all = &model->all.row;
    model->backends = (struct row_table){
        .rows = &model->processes, .kind = ROW_BACKEND, .limit = MAX_BACKEND_ROWS};
    model->statements = (struct row_table){
        .rows = &snapshot->statements, .kind = ROW_STATEMENT, .limit = MAX_STATEMENT_ROWS};
    model->relations = (struct row_table){
        .rows = &snapshot->relations, .kind = ROW_RELATION, .limit = MAX_RELATION_ROWS};
    model->devices = (struct row_table){
        .rows = &snapshot->devices, .kind = ROW_DEVICE, .limit = MAX_DEVICE_ROWS};
}

struct backend *rows_find_backend(struct model *model, uint32_t pid)
{
    return (struct backend *)find_entry(&model->backends, (struct row_key){.id = pid});
}

static struct backend *new_backend(struct model *model)
{
    struct backend *backend = (struct backend *)add_entry(&model->backends, sizeof(*backend));
    backend->statement = &model->nowhere;
    backend->async_relation = &model->nowhere;
    return backend;
}

/* NULL past a bound that only a forged capture reaches, since exited rows are folded. */
struct backend *rows_add_backend(struct model *model, uint32_t pid, bool listed, bool io_worker)
{
    const size_t most_processes = (size_t)10 * MAX_BACKEND_ROWS;
    if (model->processes.count >= most_processes)
        return NULL;

    struct backend *predecessor = rows_find_backend(model, pid);
    if (predecessor)
        unindex_entry(&model->backends, &predecessor->entry);

    struct backend *backend = new_backend(model);
    backend->entry.row.pid = pid;
    backend->entry.row.is_io_worker = io_worker;
    index_entry(&model->backends, &backend->entry, (struct row_key){.id = pid});
    if (listed)
        append(&model->snapshot.backends, &backend->entry.row);
    if (io_worker)
        append(&model->snapshot.workers, &backend->entry.row);
    return backend;
}

struct entry *rows_find_statement(struct model *model, uint64_t statement_id)
{
    struct row_table *table = &model->statements;
    struct entry *entry = find_entry(table, (struct row_key){.id = statement_id});
    if (entry)
        return entry;
    return statement_id && table->other ? table->other : &model->nowhere;
}

void rows_add_statement(struct model *model, uint64_t statement_id, const char *text)
{
    struct row *row =
        &find_or_add_entry(&model->statements, (struct row_key){statement_id, 0})->row;
    if (!row->query)
        row->query = xstrdup(row->is_other ? "(other statements)" : text);
}

struct entry *rows_relation(struct model *model, uint32_t server, struct relation_id relation)
{
    if (relation.relfilenode == 0 || server >= MAX_SERVERS || !model->servers[server])
        return &model->nowhere;

    struct row_key key = {(uint64_t)relation.database_oid << 32 | relation.relfilenode, server};
    struct entry *entry = find_or_add_entry(&model->relations, key);
    if (entry->row.server)
        return entry;
    entry->row.server = model->servers[server];
    entry->standing_gaps = GAP_PER_RELATION;
    if (entry->row.is_other)
        entry->row.name = xstrdup("(other relations)");
    else
        entry->row.relation = relation;
    return entry;
}

struct entry *rows_device(struct model *model, uint32_t device)
{
    const unsigned minor_bits = 20;
    struct entry *entry = find_or_add_entry(&model->devices, (struct row_key){.id = device});
    if (!entry->row.is_other) {
        entry->row.device_major = device >> minor_bits;
        entry->row.device_minor = device & ((1U << minor_bits) - 1);
    }
    return entry;
}

static void release_entry(struct model *model, struct entry *entry)
{
    if (model->listener.row_retired && entry != &model->nowhere)
        model->listener.row_retired(model->listener.context, &entry->row);
    tally_free(&entry->open);
    tally_free(&entry->row.interval);
    tally_free(&entry->row.total);
    free(entry->row.query);
    free(entry->row.database);
    free(entry->row.name);
}

/* Between its choice for folding and its removal, a row is marked is_other and keeps its PID. */
static void drop_folded(struct rows *rows)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        if (!rows->items[i]->is_other || rows->items[i]->pid == 0)
            rows->items[kept++] = rows->items[i];
    }
    rows->count = kept;
}

static struct row *other_backends(struct model *model)
{
    if (!model->backends.other) {
        model->backends.other = &new_backend(model)->entry;
        struct row *row = &model->backends.other->row;
        row->is_other = row->exited = true;
        row->backend_type = "(other backends)";
        append(&model->snapshot.backends, row);
    }
    return &model->backends.other->row;
}

/* Oldest first, sparing those that read for as long as others can go. A tenth goes at once. */
void rows_fold_exited_backends(struct model *model)
{
    struct rows *processes = &model->processes;
    if (processes->count <= MAX_BACKEND_ROWS)
        return;

    size_t wanted = processes->count - MAX_BACKEND_ROWS + MAX_BACKEND_ROWS / 10;
    struct entry **folded = xalloc(wanted, sizeof(struct entry *));
    size_t count = 0;
    for (int spare_readers = 1; spare_readers >= 0; spare_readers--) {
        for (size_t i = 0; i < processes->count && count < wanted; i++) {
            struct row *row = processes->items[i];
            if (!row->exited || row->is_other || (spare_readers && row->total.n.reads > 0))
                continue;
            struct row *other = other_backends(model);
            tally_add(&other->total, &row->total);
            tally_add(&other->interval, &row->interval);
            other->last_active_ns = MAX(other->last_active_ns, row->last_active_ns);
            model->backends.other->touched_before = true;
            row->is_other = true;
            folded[count++] = (struct entry *)row;
        }
    }

    drop_folded(processes);
    drop_folded(&model->snapshot.backends);
    drop_folded(&model->snapshot.workers);
    for (size_t i = 0; i < count; i++) {
        reads_forget(model, (struct backend *)folded[i]);
        unindex_entry(&model->backends, folded[i]);
        release_entry(model, folded[i]);
        free(folded[i]);
    }
    free(folded);
}

void rows_free(struct model *model)
{
    model->listener.stall_finished = NULL;
    for (size_t i = 0; i < model->processes.count; i++)
        reads_forget(model, (struct backend *)model->processes.items[i]);

    struct row_table *tables[] = {&model->backends, &model->statements, &model->relations,
                                  &model->devices};
    for (size_t t = 0; t < LENGTH_OF(tables); t++) {
        struct rows *rows = tables[t]->rows;
        HASH_CLEAR(hh, tables[t]->by_key);
        for (size_t i = 0; i < rows->count; i++) {
            release_entry(model, (struct entry *)rows->items[i]);
            free(rows->items[i]);
        }
        free(rows->items);
    }
    free(model->snapshot.backends.items);
    free(model->snapshot.workers.items);
    release_entry(model, &model->all);
    release_entry(model, &model->nowhere);
}
