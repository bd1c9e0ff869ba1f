#include "state.h"

/* The gap across which a read still counts as following, or preceding, the previous one. */
#define NEARBY_BYTES (UINT64_C(128) * 1024)

/* More than effective_io_concurrency and recovery's prefetcher can have outstanding. */
#define MAX_ANNOUNCEMENTS 4096

struct position {
    uint64_t offset;
    uint64_t file_tag;
};

struct announcement {
    struct position position;
    UT_hash_handle hh;
};

static struct announcement *find_announcement(struct backend *backend,
                                              const struct read_record *record)
{
    struct position position = {record->offset, record->file_tag};
    struct announcement *announcement;
    TABLE_FIND(backend->announcements, position, announcement);
    return announcement;
}

static void drop_announcement(struct backend *backend, struct announcement *announcement)
{
    HASH_DEL(backend->announcements, announcement);
    free(announcement);
}

void files_announce(struct backend *backend, const struct read_record *record)
{
    if (find_announcement(backend, record))
        return;
    struct announcement *announcement = xalloc(1, sizeof(*announcement));
    announcement->position = (struct position){record->offset, record->file_tag};
    TABLE_ADD(backend->announcements, position, announcement);
    if (HASH_COUNT(backend->announcements) > MAX_ANNOUNCEMENTS)
        drop_announcement(backend, backend->announcements);
}

static struct file_history *history_of(struct backend *backend, uint32_t file_tag)
{
    for (uint32_t i = 0; i < MIN(backend->files_seen, FILES_REMEMBERED); i++) {
        if (backend->files[i].file_tag == file_tag)
            return &backend->files[i];
    }
    return NULL;
}

static enum direction direction_of(const struct file_history *file,
                                   const struct read_record *record)
{
    /* On the wrong side the unsigned difference wraps, and so is not near. */
    if (record->offset - file->end_offset < NEARBY_BYTES)
        return DIRECTION_FORWARD;
    if (file->start_offset - (record->offset + record->bytes) < NEARBY_BYTES)
        return DIRECTION_BACKWARD;
    return DIRECTION_NONE;
}

void files_place_read(struct model *model, struct backend *backend,
                      const struct read_record *record, struct read *read)
{
    struct file_history *file = history_of(backend, record->file_tag);
    read->direction = file ? direction_of(file, record) : DIRECTION_NONE;
    if (!file) {
        file = &backend->files[backend->files_seen++ % FILES_REMEMBERED];
        file->file_tag = record->file_tag;
        file->relation = rows_relation(model, backend->sample.server, record->relation);
    }
    file->start_offset = record->offset;
    file->end_offset = record->offset + record->bytes;
    read->relation = file->relation;

    struct announcement *announcement = find_announcement(backend, record);
    read->announced = announcement != NULL;
    if (announcement)
        drop_announcement(backend, announcement);
}

void files_forget(struct backend *backend)
{
    TABLE_RELEASE(backend->announcements, free);
    backend->files_seen = 0;
}
