#include "fields.h"
#include "display.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define DEFAULT_BLOCK_BYTES 8192
#define NUMBER_DECIMALS 6
#define NUMBER_SCALE 1e6
#define LARGEST_WITH_DECIMALS 1e12

static const uint64_t powers_of_ten[] = {
    1,    1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
    1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19,
};

static unsigned count_digits(uint64_t value)
{
    /* 1233 / 4096 is log10(2), which gives the count or one less. */
    unsigned estimate = (unsigned)(64 - __builtin_clzll(value | 1)) * 1233 / 4096;
    return estimate + ((value | 1) >= powers_of_ten[estimate]);
}

#define DIGIT_PAIRS(tens)                                                                          \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

/* Writes the last `count` digits of the value before `end`, and returns the value less those. */
static uint64_t prepend_digits(char *end, uint64_t value, unsigned count)
{
    /* clang-format off */
    static const char pairs[] =
        DIGIT_PAIRS("0") DIGIT_PAIRS("1") DIGIT_PAIRS("2") DIGIT_PAIRS("3") DIGIT_PAIRS("4")
        DIGIT_PAIRS("5") DIGIT_PAIRS("6") DIGIT_PAIRS("7") DIGIT_PAIRS("8") DIGIT_PAIRS("9");
    /* clang-format on */
    for (; count >= 2; count -= 2, value /= 100)
        memcpy(end -= 2, &pairs[value % 100 * 2], 2);
    if (count == 0)
        return value;
    end[-1] = (char)('0' + value % 10);
    return value / 10;
}

/* A trace is mostly numbers, and snprintf() takes several times as long over each. */
char *append_decimal(char *to, uint64_t units, unsigned decimals)
{
    unsigned whole_digits = MAX(count_digits(units), decimals + 1) - decimals;
    char *point = to + whole_digits;
    char *end = point + 1 + decimals;
    prepend_digits(point, prepend_digits(end, units, decimals), whole_digits);
    while (end > point + 1 && end[-1] == '0')
        end--;
    *point = '.';
    return end > point + 1 ? end : point;
}

void write_decimal(FILE *out, uint64_t units, unsigned decimals)
{
    char digits[DECIMAL_BYTES];
    fwrite_unlocked(digits, 1, append_decimal(digits, units, decimals) - digits, out);
}

void write_number(FILE *out, double value)
{
    if (!(fabs(value) < LARGEST_WITH_DECIMALS)) {
        fprintf(out, "%.0f", value);
        return;
    }
    if (value < 0)
        putc_unlocked('-', out);
    value = fabs(value);
    if (value == (double)(uint64_t)value)
        write_decimal(out, (uint64_t)value, 0);
    else
        write_decimal(out, llround(value * NUMBER_SCALE), NUMBER_DECIMALS);
}

struct field_text format_unix_time(uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
    struct tm parts;
    struct field_text out;
    size_t length = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &parts));
    snprintf(out.text + length, sizeof(out.text) - length, ".%03uZ",
             (unsigned)(unix_ns / NS_PER_MS % 1000));
    return out;
}

size_t whole_characters(const char *text, size_t max_bytes)
{
    size_t length = strnlen(text, max_bytes);
    while (length > 0 && (text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

char *inert_excerpt(const char *text, size_t max_bytes)
{
    static const char ellipsis[] = "...";
    char *excerpt = inert_text(text);
    size_t length = 0;
    for (const char *from = excerpt; *from; from++) {
        if (*from != ' ' || (length > 0 && from[1] && from[1] != ' '))
            excerpt[length++] = *from;
    }
    excerpt[length] = '\0';
    if (length > max_bytes) {
        length = whole_characters(excerpt, max_bytes - strlen(ellipsis));
        memcpy(excerpt + length, ellipsis, sizeof(ellipsis));
    }
    return excerpt;
}

void text_begin(struct text_builder *builder)
{
    builder->out = open_memstream(&builder->text, &builder->length);
    if (!builder->out)
        out_of_memory();
}

const char *text_end(struct text_builder *builder)
{
    if (fclose(builder->out) != 0)
        out_of_memory();
    return builder->text;
}

/* The row that sums up those past a limit has no identity. */
static double identifier(const struct row *row, uint32_t value)
{
    return row->is_other ? NAN : (double)value;
}

static double pid_of(const struct row *row)
{
    return identifier(row, row->pid);
}

static double leader_of(const struct row *row)
{
    return row->leader_pid ? identifier(row, row->leader_pid) : NAN;
}

static double postmaster_of(const struct row *row)
{
    return row->server ? identifier(row, row->server->head.pid) : NAN;
}

static double database_oid_of(const struct row *row)
{
    return identifier(row, row->relation.database_oid);
}

static double relfilenode_of(const struct row *row)
{
    return identifier(row, row->relation.relfilenode);
}

static double major_of(const struct row *row)
{
    return identifier(row, row->device_major);
}

static double minor_of(const struct row *row)
{
    return identifier(row, row->device_minor);
}

static const char *backend_type_of(const struct row *row)
{
    return row->backend_type;
}

static const char *query_of(const struct row *row)
{
    return row->query;
}

static const char *database_of(const struct row *row)
{
    return row->database;
}

static const char *name_of(const struct row *row)
{
    return row->name;
}

const struct key_column *key_columns(enum row_kind kind)
{
    static const struct key_column columns[][6] = {
        [ROW_BACKEND] = {{"pid", .number = pid_of},
                         {"backend_type", .text = backend_type_of},
                         {"leader_pid", .number = leader_of},
                         {"postmaster_pid", .number = postmaster_of}},
        [ROW_STATEMENT] = {{"query", .text = query_of}},
        [ROW_RELATION] = {{"database_oid", .number = database_oid_of},
                          {"relfilenode", .number = relfilenode_of},
                          {"name", .text = name_of},
                          {"database", .text = database_of},
                          {"postmaster_pid", .number = postmaster_of}},
        [ROW_DEVICE] = {{"major", .number = major_of}, {"minor", .number = minor_of}},
    };
    return columns[kind];
}

bool row_is_reported(const struct row *row, const struct tally *tally)
{
    return row->kind == ROW_BACKEND || tally_is_active(tally) || tally->n.calls > 0 ||
           tally->n.device_reads > 0;
}

char *row_label(const struct row *row)
{
    if (row->is_other)
        return xstrdup("(all others)");
    if (row->kind == ROW_BACKEND)
        return xformat("%u %s", row->pid, row->backend_type ? row->backend_type : "");
    if (row->name)
        return xstrdup(row->name);
    if (row->relation.relfilenode == 0)
        return xstrdup("(other files)");
    return xformat("%u/%u", row->relation.database_oid, row->relation.relfilenode);
}

struct rows rank_rows(const struct rows *rows, int (*compare)(const void *, const void *))
{
    struct rows ranked = {.items = xalloc(rows->count, sizeof(struct row *))};
    for (size_t i = 0; i < rows->count; i++) {
        if (tally_is_active(&rows->items[i]->total))
            ranked.items[ranked.count++] = rows->items[i];
    }
    qsort(ranked.items, ranked.count, sizeof(struct row *), compare);
    return ranked;
}

static const struct counters *counters_at(const void *item)
{
    return &(*(struct row *const *)item)->total.n;
}

static int larger_first(uint64_t a, uint64_t b)
{
    return (a < b) - (a > b);
}

int compare_by_reads(const void *a, const void *b)
{
    int order = larger_first(counters_at(a)->reads, counters_at(b)->reads);
    return order ? order : larger_first(counters_at(a)->active_ns, counters_at(b)->active_ns);
}

int compare_by_waiting(const void *a, const void *b)
{
    int order = larger_first(counters_at(a)->stall_ns + counters_at(a)->submit_ns,
                             counters_at(b)->stall_ns + counters_at(b)->submit_ns);
    return order ? order : compare_by_reads(a, b);
}

uint32_t block_bytes_of(const struct server_record *server)
{
    return server && server->settings.block_bytes > 0 ? server->settings.block_bytes
                                                      : DEFAULT_BLOCK_BYTES;
}

bool findings_include(const struct findings *findings, const char *id)
{
    for (size_t i = 0; i < findings->count; i++) {
        if (strcmp(findings->items[i].id, id) == 0)
            return true;
    }
    return false;
}

const struct histogram_kind histogram_kinds[HISTOGRAM_COUNT] = {
    [HISTOGRAM_DEPTH] = {"depth_histogram", "Active time by depth", "ms", METRIC_DEPTH_AVG},
    [HISTOGRAM_STALL] = {"stall_histogram", "Stalls by length", "count", METRIC_STALL_P50_US},
    [HISTOGRAM_LATENCY] = {"latency_histogram", "Reads by latency", "count", METRIC_LATENCY_P50_US},
};

const char *histogram_unknown_reason(enum histogram_id id, const struct tally *tally)
{
    return gap_reason(tally->gaps & metrics[histogram_kinds[id].known_with].spoiled_by);
}

struct bucket *histogram_buckets(enum histogram_id id, const struct tally *tally, size_t *count)
{
    if (id != HISTOGRAM_DEPTH) {
        struct bucket *buckets = xalloc(MAX_DURATION_BUCKETS, sizeof(*buckets));
        const struct histogram *from = id == HISTOGRAM_STALL ? &tally->stalls : &tally->latencies;
        *count = duration_buckets(from, buckets);
        return buckets;
    }

    *count = tally->n.active_ns > 0 ? (size_t)tally->depth_max + 1 : 0;
    struct bucket *buckets = xalloc(*count, sizeof(*buckets));
    for (uint32_t depth = 0; depth < *count; depth++)
        buckets[depth] = (struct bucket){depth, depth, ms_of(tally_ns_at_depth(tally, depth))};
    return buckets;
}

#define SETTING(field)                                                                             \
    {                                                                                              \
        .name = #field, .offset = offsetof(struct server_settings, field)                          \
    }

const struct setting numeric_settings[SETTING_COUNT] = {
    SETTING(io_direct_flags),
    SETTING(effective_io_concurrency),
    SETTING(maintenance_io_concurrency),
    SETTING(io_combine_limit),
    SETTING(io_max_combine_limit),
    SETTING(io_max_concurrency),
    SETTING(io_workers),
    SETTING(shared_buffers),
    SETTING(max_backends),
    SETTING(pin_limit),
    SETTING(block_bytes),
};

_Static_assert(sizeof(struct server_settings) == (SETTING_COUNT + 1) * sizeof(int32_t),
               "list every setting but io_method above");

double setting_value(const struct setting *setting, const struct server_settings *settings)
{
    int32_t value;
    memcpy(&value, (const char *)settings + setting->offset, sizeof(value));
    return value < 0 ? NAN : (double)value;
}

#define SESSION_SETTING(field)                                                                     \
    {                                                                                              \
        .of_server = SETTING(field), .offset = offsetof(struct session_settings, field)            \
    }

const struct session_setting session_settings[SESSION_SETTING_COUNT] = {
    SESSION_SETTING(effective_io_concurrency),
    SESSION_SETTING(maintenance_io_concurrency),
    SESSION_SETTING(io_combine_limit),
};

double session_setting_value(const struct session_setting *setting, const struct tally *tally)
{
    int16_t value;
    memcpy(&value, (const char *)&tally->settings + setting->offset, sizeof(value));
    return tally->n.async_reads + tally->n.sync_reads == 0 || value < 0 ? NAN : (double)value;
}

char *describe_hidden_waiting(const struct tally *tally)
{
    double hidden_ms = time_budget_of(tally).hidden_from_explain_ms;
    if (isnan(hidden_ms))
        return NULL;
    return xformat("EXPLAIN's I/O timing leaves out %s of the waiting for reads.",
                   hidden_ms > 0 ? display_value(hidden_ms, UNIT_MILLISECONDS).text : "none");
}
