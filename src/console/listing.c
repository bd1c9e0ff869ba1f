#include "listing.h"

#include "labels.h"

#include <math.h>
#include <string.h>

/* After this, a process that has exited is listed only with cumulative figures. */
#define EXITED_LINGER_NS (60 * NS_PER_SECOND)

void listing_init(struct listing *listing, const struct view *view)
{
    *listing = (struct listing){.view = view, .sort = view->default_sort};
}

void listing_free(struct listing *listing)
{
    free(listing->lines);
}

static size_t count_rows(const struct view *view, const struct snapshot *snapshot,
                         const struct rows *lists[2])
{
    static const struct rows none;
    for (size_t i = 0; i < 2; i++) {
        const void *list = (const char *)snapshot + view->row_lists[i];
        lists[i] = view->row_lists[i] ? list : &none;
    }
    return lists[0]->count + lists[1]->count;
}

static const struct row *row_at(const struct rows *const lists[2], size_t index)
{
    return index < lists[0]->count ? lists[0]->items[index]
                                   : lists[1]->items[index - lists[0]->count];
}

static bool matches(const struct row *row, const char *filter)
{
    if (!*filter || (row_query(row) && strcasestr(row_query(row), filter)))
        return true;
    if (row->kind == ROW_STATEMENT)
        return false;
    char *title = row_title(row);
    bool found = strcasestr(title, filter) != NULL;
    free(title);
    return found;
}

static bool is_listed(const struct listing *listing, const struct figures *figures,
                      bool active_only)
{
    const struct row *row = figures->row;
    bool long_gone = row->exited && !figures->cumulative && row_key(row) != listing->chosen_key &&
                     (row->last_active_ns == 0 ||
                      excess(figures->snapshot->now_ns, row->last_active_ns) > EXITED_LINGER_NS);
    return !long_gone && (!active_only || tally_is_active(figures->tally)) &&
           matches(row, listing->filter);
}

static struct line line_for(const struct listing *listing, const struct figures *figures)
{
    const struct column *column = listing->view->columns[listing->sort].column;
    struct line line = {figures->row, row_key(figures->row), .order = listing->count};
    if (column->kind == COLUMN_NAME) {
        line.text = row_name(figures->row);
    } else if (column->kind == COLUMN_FINDING) {
        const char *id = leading_finding(figures);
        line.text = id ? xstrdup(id) : NULL;
        line.number = id ? 0 : NAN;
    } else {
        line.number = column_value(column, figures);
    }
    return line;
}

bool listing_is_descending(const struct listing *listing)
{
    enum column_kind kind = listing->view->columns[listing->sort].column->kind;
    return (kind == COLUMN_NUMBER || kind == COLUMN_SPARKLINE) != listing->reversed;
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* Unknown values go last either way. Among equals, what ran last comes first. */
static int compare_lines(const void *first, const void *second, void *direction)
{
    const struct line *a = first, *b = second;
    int order = COMPARE(!!isnan(a->number), !!isnan(b->number));
    if (order == 0) {
        order = a->text && b->text ? strcasecmp(a->text, b->text) : COMPARE(a->number, b->number);
        order *= *(int *)direction;
    }
    if (order == 0)
        order = COMPARE(b->row->last_active_ns, a->row->last_active_ns);
    return order ? order : COMPARE(a->order, b->order);
}

static void follow_choice(struct listing *listing)
{
    if (listing->count == 0)
        return;
    listing->selected = MIN(listing->selected, listing->count - 1);
    if (!listing->has_choice && listing->lines[0].row->total.n.reads > 0)
        listing_move(listing, 0);
    if (!listing->has_choice || listing->lines[listing->selected].key == listing->chosen_key)
        return;
    for (size_t i = 0; i < listing->count; i++) {
        if (listing->lines[i].key == listing->chosen_key) {
            listing->selected = i;
            return;
        }
    }
}

void listing_update(struct listing *listing, const struct snapshot *snapshot,
                    const struct perspective *perspective, bool active_only)
{
    const struct rows *lists[2];
    listing->row_count = count_rows(listing->view, snapshot, lists);
    listing->lines = xresize(listing->lines, listing->row_count, sizeof(*listing->lines));
    listing->count = 0;
    for (size_t i = 0; i < listing->row_count; i++) {
        struct figures figures = figures_of(perspective, snapshot, row_at(lists, i));
        if (is_listed(listing, &figures, active_only)) {
            listing->lines[listing->count] = line_for(listing, &figures);
            listing->count++;
        }
    }

    int direction = listing_is_descending(listing) ? -1 : 1;
    qsort_r(listing->lines, listing->count, sizeof(*listing->lines), compare_lines, &direction);
    for (size_t i = 0; i < listing->count; i++) {
        free(listing->lines[i].text);
        listing->lines[i].text = NULL;
    }
    follow_choice(listing);
}

void listing_move(struct listing *listing, long lines)
{
    if (listing->count == 0)
        return;
    long wanted = (long)listing->selected + lines;
    listing->selected = (size_t)MAX(0, MIN(wanted, (long)listing->count - 1));
    listing->chosen_key = listing->lines[listing->selected].key;
    listing->has_choice = true;
}

void listing_shift_sort(struct listing *listing, int direction)
{
    for (size_t step = 1; step < MAX_VIEW_COLUMNS; step++) {
        size_t next =
            (listing->sort + (direction > 0 ? step : MAX_VIEW_COLUMNS - step)) % MAX_VIEW_COLUMNS;
        if (listing->widths[next] > 0) {
            listing->sort = next;
            listing->reversed = false;
            return;
        }
    }
}

const struct row *listing_chosen_row(const struct listing *listing, const struct snapshot *snapshot)
{
    if (listing->count > 0 && listing->lines[listing->selected].key == listing->chosen_key)
        return listing->lines[listing->selected].row;

    const struct rows *lists[2];
    for (size_t i = count_rows(listing->view, snapshot, lists); i-- > 0;) {
        if (row_key(row_at(lists, i)) == listing->chosen_key)
            return row_at(lists, i);
    }
    return NULL;
}
