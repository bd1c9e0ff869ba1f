/* One view's rows as filtered and sorted, and which of them is selected. */
#pragma once

#include "columns.h"

#define MAX_TYPED_BYTES 120

struct line {
    const struct row *row; /* valid only until the scene changes */
    uint64_t key;
    double number;
    char *text;
    size_t order;
};

struct listing {
    const struct view *view;
    size_t sort; /* index into the view's columns */
    bool reversed;
    char filter[MAX_TYPED_BYTES];

    struct line *lines;
    size_t count;
    size_t row_count; /* before filtering */

    bool has_choice; /* until then the selection stays on the first line */
    uint64_t chosen_key;
    size_t selected;

    /* As last drawn */
    size_t first_shown;
    int widths[MAX_VIEW_COLUMNS]; /* 0 for a column that does not fit */
};

void listing_init(struct listing *listing, const struct view *view);
void listing_free(struct listing *listing);

void listing_update(struct listing *listing, const struct snapshot *snapshot,
                    const struct perspective *perspective, bool active_only);

/* Stops at either end. */
void listing_move(struct listing *listing, long lines);

/* To the next column on show, to the left or right. */
void listing_shift_sort(struct listing *listing, int direction);
bool listing_is_descending(const struct listing *listing);

/* The chosen row even if it is filtered out; NULL if the snapshot has none. */
const struct row *listing_chosen_row(const struct listing *listing,
                                     const struct snapshot *snapshot);
