#include "figures.h"

#include "table.h"

struct mark {
    uint64_t key;
    struct tally shown;
    uint64_t shown_span_ns;
    struct tally total;
    struct tally since; /* the row's total less the one above, as of since_until_ns */
    uint64_t since_until_ns;
    UT_hash_handle hh;
};

static struct mark *find_mark(const struct perspective *perspective, const struct row *row)
{
    uint64_t key = row_key(row);
    struct mark *mark;
    TABLE_FIND(perspective->marks, key, mark);
    return mark;
}

/* Returns the highest bin that still has weight. */
static uint32_t subtract_histogram(struct histogram *from, const struct histogram *part)
{
    uint32_t highest = 0;
    for (uint32_t i = 0; i < from->bin_count; i++) {
        uint32_t bin = from->first_bin + i;
        from->weights[i] = excess(from->weights[i], histogram_weight(part, bin));
        if (from->weights[i] > 0)
            highest = bin;
    }
    return highest;
}

static void subtract_tally(struct tally *from, const struct tally *part)
{
    uint64_t *counts = (uint64_t *)&from->n;
    const uint64_t *parts = (const uint64_t *)&part->n;
    for (size_t i = 0; i < sizeof(from->n) / sizeof(*counts); i++)
        counts[i] = excess(counts[i], parts[i]);
    from->depth_max = subtract_histogram(&from->depth_ns, &part->depth_ns);
    subtract_histogram(&from->stalls, &part->stalls);
    subtract_histogram(&from->latencies, &part->latencies);
}

static struct figures cumulative_figures(const struct perspective *perspective,
                                         const struct snapshot *snapshot, const struct row *row)
{
    struct figures figures = {snapshot, row, &row->total, snapshot_window_ns(snapshot), true};
    if (perspective->marked_ns == 0 || snapshot->now_ns <= perspective->marked_ns)
        return figures;

    figures.span_ns = snapshot->now_ns - perspective->marked_ns;
    struct mark *mark = find_mark(perspective, row);
    if (!mark)
        return figures;
    if (mark->since_until_ns != snapshot->now_ns) {
        tally_clear(&mark->since);
        tally_add(&mark->since, &row->total);
        subtract_tally(&mark->since, &mark->total);
        mark->since_until_ns = snapshot->now_ns;
    }
    figures.tally = &mark->since;
    return figures;
}

struct figures figures_of(const struct perspective *perspective, const struct snapshot *snapshot,
                          const struct row *row)
{
    if (perspective->cumulative)
        return cumulative_figures(perspective, snapshot, row);
    return (struct figures){snapshot, row, &row->interval, snapshot->interval_ns, false};
}

struct figures figures_to_inspect(const struct perspective *perspective,
                                  const struct snapshot *snapshot, const struct row *row)
{
    if (tally_is_active(&row->interval))
        return figures_of(perspective, snapshot, row);
    return cumulative_figures(perspective, snapshot, row);
}

const char *figures_span_name(const struct figures *figures)
{
    if (!figures->cumulative)
        return "last interval";
    bool whole = figures->span_ns == snapshot_window_ns(figures->snapshot);
    return whole ? "since start" : "since baseline";
}

struct figures figures_at_baseline(const struct perspective *perspective, const struct figures *now)
{
    const struct mark *mark = find_mark(perspective, now->row);
    struct figures before = *now;
    before.tally = mark && tally_is_active(&mark->shown) ? &mark->shown : NULL;
    before.span_ns = mark ? mark->shown_span_ns : 0;
    return before;
}

struct marking {
    const struct perspective *previous;
    const struct snapshot *snapshot;
    struct perspective next;
};

static void mark_row(void *context, struct row *row)
{
    struct marking *marking = context;
    if (!tally_is_active(&row->total))
        return;

    /* Of two processes that had the same PID, the later one counts. */
    struct mark *mark = find_mark(&marking->next, row);
    if (!mark) {
        mark = xalloc(1, sizeof(*mark));
        mark->key = row_key(row);
        TABLE_ADD(marking->next.marks, key, mark);
    }
    struct figures shown = figures_to_inspect(marking->previous, marking->snapshot, row);
    tally_clear(&mark->shown);
    tally_add(&mark->shown, shown.tally);
    mark->shown_span_ns = shown.span_ns;
    tally_clear(&mark->total);
    tally_add(&mark->total, &row->total);
}

void baseline_mark(struct perspective *perspective, const struct snapshot *snapshot)
{
    struct marking marking = {
        perspective, snapshot, {perspective->cumulative, snapshot->now_ns, NULL}};
    snapshot_visit_rows(snapshot, mark_row, &marking);
    mark_row(&marking, snapshot->all);
    baseline_clear(perspective);
    *perspective = marking.next;
}

static void free_mark(struct mark *mark)
{
    tally_free(&mark->shown);
    tally_free(&mark->total);
    tally_free(&mark->since);
    free(mark);
}

void baseline_clear(struct perspective *perspective)
{
    TABLE_RELEASE(perspective->marks, free_mark);
    perspective->marked_ns = 0;
}
