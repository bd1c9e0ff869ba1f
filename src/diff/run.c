#include "diff.h"
#include "fields.h"
#include "observe.h"
#include "plot_data.h"

#include <math.h>
#include <string.h>

const char *const side_names[SIDES] = {"before", "after"};

static double blocks_of(const struct snapshot *snapshot, const struct tally *tally)
{
    return metric_of(METRIC_READ_BYTES, tally) /
           block_bytes_of(snapshot_server_of(snapshot, tally));
}

static void override(int32_t *setting, int16_t session_value)
{
    if (session_value >= 0)
        *setting = session_value;
}

static void take_server(struct run *run, const struct snapshot *snapshot)
{
    const struct server_record *server = snapshot_server_of(snapshot, &run->total);
    if (!server && snapshot->server_count != 1)
        return;
    run->has_server = true;
    run->server = server ? *server : *snapshot->servers[0];
    if (!server)
        return;

    struct server_settings *settings = &run->server.settings;
    const struct session_settings *session = &run->total.settings;
    override(&settings->effective_io_concurrency, session->effective_io_concurrency);
    override(&settings->maintenance_io_concurrency, session->maintenance_io_concurrency);
    override(&settings->io_combine_limit, session->io_combine_limit);
}

static int compare_queries(const void *a, const void *b)
{
    return strcmp(((const struct run_statement *)a)->query,
                  ((const struct run_statement *)b)->query);
}

static void take_statements(struct run *run, const struct snapshot *snapshot)
{
    run->statements = xalloc(snapshot->statements.count, sizeof(*run->statements));
    for (size_t i = 0; i < snapshot->statements.count; i++) {
        const struct row *row = snapshot->statements.items[i];
        if (row->is_other || !row->query || !row_is_reported(row, &row->total))
            continue;
        run->statements[run->statement_count++] = (struct run_statement){
            .query = xstrdup(row->query),
            .calls = metric_value(&calls_metric, &row->total),
            .blocks = blocks_of(snapshot, &row->total),
        };
    }
    qsort(run->statements, run->statement_count, sizeof(*run->statements), compare_queries);
}

static void take_snapshot(struct run *run, const struct snapshot *snapshot)
{
    run->window = snapshot->window;
    run->window_ns = snapshot_window_ns(snapshot);
    run->lost_events = snapshot->total_cost.lost_events;
    tally_add(&run->total, &snapshot->all->total);
    run->blocks = blocks_of(snapshot, &run->total);
    findings_diagnose(&run->findings, snapshot, &snapshot->all->total);
    take_server(run, snapshot);
    take_statements(run, snapshot);
    if (run->plot_data)
        plot_data_finish(run->plot_data, snapshot);
}

int run_load(struct run *run, const char *path, enum side side, bool with_plots)
{
    *run = (struct run){.path = path};
    if (with_plots)
        run->plot_data = plot_data_new(side_names[side]);

    struct options replay = {.capture_path = path, .interval_ns = NS_PER_SECOND};
    struct session *session = session_open(&replay, with_plots ? &run->plot_data->listener : NULL);
    if (!session)
        return -1;
    observe_to_end(session);
    take_snapshot(run, session_snapshot(session));
    if (session_close(session) != EXIT_SUCCESS)
        return -1;
    return session_signalled() ? fail("interrupted before the end of %s", path) : 0;
}

void run_free(struct run *run)
{
    for (size_t i = 0; i < run->statement_count; i++)
        free(run->statements[i].query);
    free(run->statements);
    tally_free(&run->total);
    plot_data_free(run->plot_data);
}

double run_figure(const struct run *run, const struct metric *metric)
{
    double value = metric_value(metric, &run->total);
    if (!metric->adds_up)
        return value;
    return run->blocks > 0 ? value / run->blocks : NAN;
}

static double per_call(double blocks, double calls)
{
    return calls > 0 ? blocks / calls : NAN;
}

double run_blocks_per_call(const struct run *run)
{
    double blocks = 0, calls = 0;
    for (size_t i = 0; i < run->statement_count; i++) {
        blocks += run->statements[i].blocks;
        calls += run->statements[i].calls;
    }
    return per_call(blocks, calls);
}

/* NULL when both lists are used up. */
static const char *least_query(const struct run runs[SIDES], const size_t next[SIDES])
{
    const char *least = NULL;
    for (enum side side = BEFORE; side < SIDES; side++) {
        if (next[side] == runs[side].statement_count)
            continue;
        const char *query = runs[side].statements[next[side]].query;
        if (!least || strcmp(query, least) < 0)
            least = query;
    }
    return least;
}

static void add_side(struct statement_pair *pair, const struct run *run, enum side side,
                     size_t *next)
{
    double blocks = 0, calls = 0;
    for (; *next < run->statement_count && strcmp(run->statements[*next].query, pair->query) == 0;
         ++*next) {
        blocks += run->statements[*next].blocks;
        calls += run->statements[*next].calls;
    }
    pair->blocks += fmax(blocks, 0);
    pair->blocks_per_call[side] = per_call(blocks, calls);
}

static int more_blocks_first(const void *a, const void *b)
{
    const struct statement_pair *first = a, *second = b;
    if (first->blocks != second->blocks)
        return first->blocks < second->blocks ? 1 : -1;
    return strcmp(first->query, second->query);
}

struct statement_pair *pair_statements(const struct run runs[SIDES], size_t *count)
{
    struct statement_pair *pairs =
        xalloc(runs[BEFORE].statement_count + runs[AFTER].statement_count, sizeof(*pairs));
    size_t next[SIDES] = {0};
    *count = 0;
    for (const char *query; (query = least_query(runs, next));) {
        struct statement_pair pair = {.query = query};
        for (enum side side = BEFORE; side < SIDES; side++)
            add_side(&pair, &runs[side], side, &next[side]);
        if (pair.blocks > 0)
            pairs[(*count)++] = pair;
    }
    qsort(pairs, *count, sizeof(*pairs), more_blocks_first);
    return pairs;
}
