#include "state.h"

static void send_name(const struct row *row, const struct record_sink *sink)
{
    struct relation_name_record record = {.head = RECORD_HEAD(record, RECORD_RELATION_NAME, 0),
                                          .relation = row->relation,
                                          .server = row->server->server};
    COPY_TEXT(record.database, row->database);
    COPY_TEXT(record.name, row->name);
    record_send(sink, &record);
}

static void send_baseline(const struct backend *backend, uint64_t now_ns,
                          const struct record_sink *sink)
{
    struct sample_record sample = backend->sample;
    sample.head.time_ns = now_ns;
    sample.head.flags |= SAMPLE_BASELINE | SAMPLE_NEW_STATEMENT;
    record_send(sink, &sample);
}

void model_send_preamble(const struct model *model, const struct record_sink *sink)
{
    const struct snapshot *snapshot = &model->snapshot;
    struct window_record window = snapshot->window;
    window.unix_time_ns = snapshot_unix_time_ns(snapshot, snapshot->now_ns);
    window.head.time_ns = snapshot->now_ns;
    record_send(sink, &window);

    for (size_t i = 0; i < snapshot->server_count; i++)
        record_send(sink, snapshot->servers[i]);
    for (size_t i = 0; i < snapshot->statements.count; i++) {
        const struct entry *entry = (const struct entry *)snapshot->statements.items[i];
        record_send_statement_text(sink, entry->key.id, entry->row.query);
    }
    for (size_t i = 0; i < snapshot->relations.count; i++) {
        if (snapshot->relations.items[i]->database)
            send_name(snapshot->relations.items[i], sink);
    }
    for (size_t i = 0; i < model->processes.count; i++) {
        if (!model->processes.items[i]->exited)
            send_baseline((const struct backend *)model->processes.items[i], snapshot->now_ns,
                          sink);
    }
}
