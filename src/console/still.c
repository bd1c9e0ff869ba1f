#include "still.h"

#include "table.h"

struct row_copy {
    uintptr_t original; /* the address of a row that may have been retired since */
    struct row row;
    char *backend_type;
    UT_hash_handle hh;
};

static void *copy_bytes(const void *from, size_t bytes)
{
    return from ? memcpy(xalloc(1, bytes), from, bytes) : NULL;
}

static char *copy_string(const char *text)
{
    return text ? xstrdup(text) : NULL;
}

static struct row_history *copy_history(const struct row_history *original)
{
    struct row_history *copy = copy_bytes(original, sizeof(*copy));
    if (copy)
        copy->timeline = copy_bytes(original->timeline, sizeof(*copy->timeline));
    return copy;
}

static struct row *find_copy(const struct still *still, const struct row *original)
{
    uintptr_t address = (uintptr_t)original;
    struct row_copy *copy;
    TABLE_FIND(still->copies, address, copy);
    return copy ? &copy->row : NULL;
}

/* Statements come first, so that a backend finds the copy of its own. */
static void copy_row(void *context, struct row *original)
{
    struct still *still = context;
    struct row_copy *copy = xalloc(1, sizeof(*copy));
    struct row *row = &copy->row;
    *row = *original;
    row->interval = row->total = (struct tally){0};
    tally_add(&row->interval, &original->interval);
    tally_add(&row->total, &original->total);
    row->attachment = copy_history(original->attachment);
    row->backend_type = copy->backend_type = copy_string(original->backend_type);
    row->statement = find_copy(still, original->statement);
    row->query = copy_string(original->query);
    row->database = copy_string(original->database);
    row->name = copy_string(original->name);
    row->server = NULL;
    for (size_t i = 0; i < still->snapshot.server_count; i++) {
        if (original->server == still->snapshot.servers[i])
            row->server = &still->servers[i];
    }
    copy->original = (uintptr_t)original;
    TABLE_ADD(still->copies, original, copy);
}

static void point_at_copies(const struct still *still, struct rows *rows)
{
    struct rows originals = *rows;
    *rows = (struct rows){.items = xalloc(originals.count, sizeof(struct row *))};
    for (size_t i = 0; i < originals.count; i++) {
        struct row *copy = find_copy(still, originals.items[i]);
        if (copy)
            rows->items[rows->count++] = copy;
    }
}

#define ROW_LISTS(snapshot)                                                                        \
    {                                                                                              \
        &(snapshot)->backends, &(snapshot)->workers, &(snapshot)->statements,                      \
            &(snapshot)->relations, &(snapshot)->devices                                           \
    }

struct still *still_new(const struct scene *scene)
{
    struct still *still = xalloc(1, sizeof(*still));
    struct snapshot *snapshot = &still->snapshot;
    *snapshot = *scene->snapshot;
    still->scene = (struct scene){snapshot, scene->interval_count};
    still->servers = xalloc(snapshot->server_count, sizeof(*still->servers));

    snapshot_visit_rows(snapshot, copy_row, still);
    copy_row(still, snapshot->all);
    snapshot->all = find_copy(still, snapshot->all);
    struct rows *lists[] = ROW_LISTS(snapshot);
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        point_at_copies(still, lists[i]);
    for (size_t i = 0; i < snapshot->server_count; i++) {
        still->servers[i] = *snapshot->servers[i];
        snapshot->servers[i] = &still->servers[i];
    }
    return still;
}

static void free_copy(struct row_copy *copy)
{
    struct row_history *past = copy->row.attachment;
    if (past)
        free(past->timeline);
    free(past);
    tally_free(&copy->row.interval);
    tally_free(&copy->row.total);
    free(copy->row.query);
    free(copy->row.database);
    free(copy->row.name);
    free(copy->backend_type);
    free(copy);
}

void still_free(struct still *still)
{
    if (!still)
        return;
    struct rows *lists[] = ROW_LISTS(&still->snapshot);
    for (size_t i = 0; i < LENGTH_OF(lists); i++)
        free(lists[i]->items);
    TABLE_RELEASE(still->copies, free_copy);
    free(still->servers);
    free(still);
}
