#include "labels.h"

#include "fields.h"
#include "findings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#define MOST_DECIMALS 6

const char *row_query(const struct row *row)
{
    const char *query = row->statement ? row->statement->query : row->query;
    return query && *query ? query : NULL;
}

static char *relation_name(const struct row *row)
{
    if (row->name && row->database && *row->database)
        return xformat("%s (%s)", row->name, row->database);
    if (row->name)
        return xstrdup(row->name);
    return xformat("%u/%u", row->relation.database_oid, row->relation.relfilenode);
}

static char *backend_name(const struct row *row)
{
    const char *query = row_query(row);
    if (row->is_io_worker)
        return xformat("%s %u", row->backend_type, row->pid);
    if (!query)
        return xformat("(%s)", row->backend_type);
    if (row->leader_pid)
        return xformat("(for %u) %s", row->leader_pid, query);
    if (strcmp(row->backend_type, "client backend") == 0)
        return xstrdup(query);
    return xformat("(%s) %s", row->backend_type, query);
}

char *row_name(const struct row *row)
{
    switch (row->kind) {
    case ROW_BACKEND:
        return row->is_other ? xstrdup(row->backend_type) : backend_name(row);
    case ROW_STATEMENT:
        return xstrdup(row_query(row) ? row_query(row) : "(no text)");
    case ROW_RELATION:
        return relation_name(row);
    default:
        return row->is_other ? xstrdup("(other devices)")
                             : xformat("device %u:%u", row->device_major, row->device_minor);
    }
}

char *row_title(const struct row *row)
{
    if (row->kind == ROW_STATEMENT)
        return xstrdup("statement");
    if (row->kind == ROW_RELATION && !row->name)
        return xformat("relation %u/%u", row->relation.database_oid, row->relation.relfilenode);
    if (row->kind != ROW_BACKEND || row->is_other)
        return row_name(row);
    if (row->leader_pid)
        return xformat("%s %u for %u", row->backend_type, row->pid, row->leader_pid);
    return xformat("%s %u", row->backend_type, row->pid);
}

struct short_text span_text(uint64_t span_ns)
{
    struct short_text out = display_value(ms_of(span_ns), UNIT_MILLISECONDS);
    char *zero = strstr(out.text, ".0");
    if (zero)
        memmove(zero, zero + 2, strlen(zero + 2) + 1);
    return out;
}

struct phrase row_rest(const struct snapshot *snapshot, const struct row *row)
{
    struct phrase out = {""};
    if (row->exited)
        return (struct phrase){"exited"};
    if (row->last_active_ns == 0)
        return (struct phrase){"idle"};
    uint64_t idle_ns = excess(snapshot->now_ns, row->last_active_ns);
    if (idle_ns > NS_PER_SECOND / 2)
        idle_ns = (idle_ns + NS_PER_SECOND / 2) / NS_PER_SECOND * NS_PER_SECOND;
    if (idle_ns > 0)
        snprintf(out.text, sizeof(out.text), "idle %s", span_text(idle_ns).text);
    return out;
}

bool can_be_diagnosed(const struct figures *figures)
{
    const struct row *row = figures->row;
    return figures->tally && tally_is_active(figures->tally) && !row->is_io_worker &&
           row->kind != ROW_RELATION && row->kind != ROW_DEVICE;
}

const char *leading_finding(const struct figures *figures)
{
    if (!can_be_diagnosed(figures))
        return NULL;
    struct findings findings;
    findings_diagnose(&findings, figures->snapshot, figures->tally);
    return findings.items[0].id;
}

enum style finding_style(const char *finding_id)
{
    if (strcmp(finding_id, "insufficient-data") == 0)
        return STYLE_FAINT;
    return strcmp(finding_id, "healthy") == 0 ? STYLE_GOOD : STYLE_ALARM;
}

struct phrase changed_setting(const struct figures *now, const struct figures *before)
{
    struct phrase out = {""};
    for (size_t i = 0; before->tally && i < SESSION_SETTING_COUNT && !*out.text; i++) {
        double was = session_setting_value(&session_settings[i], before->tally);
        double is = session_setting_value(&session_settings[i], now->tally);
        /* The numbers come first, because a narrow column cuts the end off. */
        if (islessgreater(was, is))
            snprintf(out.text, sizeof(out.text), "%d%s%d %s", (int)was, glyph(GLYPH_BECAME),
                     (int)is, session_settings[i].of_server.name);
    }
    return out;
}

struct phrase elapsed_text(uint64_t elapsed_ns, uint64_t step_ns)
{
    int decimals = 0;
    uint64_t unit_ns = NS_PER_SECOND;
    for (; unit_ns > step_ns && decimals < MOST_DECIMALS; unit_ns /= 10)
        decimals++;
    elapsed_ns += unit_ns / 2;

    struct phrase out;
    uint64_t seconds = elapsed_ns / NS_PER_SECOND;
    size_t length = (size_t)snprintf(out.text, sizeof(out.text), "%" PRIu64 ":%02" PRIu64,
                                     seconds / 60, seconds % 60);
    if (decimals > 0)
        snprintf(out.text + length, sizeof(out.text) - length, ".%0*u", decimals,
                 (unsigned)(elapsed_ns % NS_PER_SECOND / unit_ns));
    return out;
}

uint64_t next_round_span(uint64_t span_ns, int direction)
{
    static const uint64_t multiples[] = {1, 2, 5};
    uint64_t shorter_ns = 1;
    for (uint64_t power = 1;; power *= 10) {
        for (size_t i = 0; i < LENGTH_OF(multiples); i++) {
            uint64_t round_ns = power * multiples[i];
            if (round_ns > span_ns)
                return direction > 0 ? round_ns : shorter_ns;
            if (round_ns < span_ns)
                shorter_ns = round_ns;
        }
    }
}
