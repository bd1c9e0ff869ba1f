/* The one table of keys, from which their handling, the key bar and the help derive. */
#include "labels.h"
#include "messages.h"
#include "state.h"
#include "terminal.h"

#include <curses.h>
#include <string.h>

#define FAR 1000000
#define SEEK_INTERVALS 10
#define FASTEST_REPLAY 64
#define LONGEST_INTERVAL_NS (50 * NS_PER_SECOND)

static void quit(struct console *console, int unused)
{
    console->quitting = true;
}

static void toggle_help(struct console *console, int unused)
{
    console->in_help = !console->in_help;
    console->help_scroll = (struct scroll){0};
}

static void go_back(struct console *console, int unused)
{
    if (console->in_help)
        console->in_help = false;
    else if (console->in_detail)
        console->in_detail = false;
    else
        *console->listing->filter = '\0';
}

static void open_detail(struct console *console, int unused)
{
    listing_move(console->listing, 0);
    console->in_detail = console->listing->count > 0;
    console->detail_scroll = (struct scroll){0};
}

static void move_by_lines(struct console *console, int lines)
{
    if (console->in_help) {
        console->help_scroll.first_line += lines;
    } else if (console->in_detail) {
        console->detail_scroll.first_line += lines;
    } else {
        listing_move(console->listing, lines);
        console->wanted_window.end_ns = 0;
    }
}

static void move_by_pages(struct console *console, int pages)
{
    move_by_lines(console, pages * console->page_lines);
}

static void show_view(struct console *console, int view)
{
    console->listing = &console->listings[view];
    console->in_detail = console->in_help = false;
    console->wanted_window.end_ns = 0;
}

static void cycle_view(struct console *console, int direction)
{
    int current = (int)(console->listing - console->listings);
    show_view(console, (current + VIEW_COUNT + direction) % VIEW_COUNT);
}

static void shift_sort(struct console *console, int direction)
{
    listing_shift_sort(console->listing, direction);
}

static void reverse_sort(struct console *console, int unused)
{
    console->listing->reversed = !console->listing->reversed;
}

static void toggle_active_only(struct console *console, int unused)
{
    console->active_only = !console->active_only;
}

static void toggle_cumulative(struct console *console, int unused)
{
    console->perspective.cumulative = !console->perspective.cumulative;
}

static void set_baseline(struct console *console, int wanted)
{
    if (wanted)
        baseline_mark(&console->perspective, console_snapshot(console));
    else
        baseline_clear(&console->perspective);
}

static void toggle_pause(struct console *console, int unused)
{
    struct player *player = &console->player;
    bool again = player->ended && player_is_replay(player);
    if (again)
        player_seek(player, 0);
    player_pause(player, !again && !player->paused);
}

static void change_interval(struct console *console, int direction)
{
    uint64_t interval_ns = next_round_span(console->player.options.interval_ns, direction);
    if (direction > 0 ? interval_ns <= LONGEST_INTERVAL_NS : interval_ns >= MIN_INTERVAL_NS)
        player_set_interval(&console->player, interval_ns);
}

static void seek_by_intervals(struct console *console, int intervals)
{
    struct player *player = &console->player;
    uint64_t from_ns =
        player->seeking ? player->seek_to_ns : snapshot_window_ns(console_snapshot(console));
    uint64_t distance_ns = (uint64_t)abs(intervals) * player->options.interval_ns;
    player_seek(player, intervals > 0 ? from_ns + distance_ns : excess(from_ns, distance_ns));
}

static void seek_to_either_end(struct console *console, int direction)
{
    player_seek(&console->player, direction > 0 ? INT64_MAX : 0);
}

static void step(struct console *console, int direction)
{
    struct player *player = &console->player;
    const struct snapshot *snapshot = console_snapshot(console);
    player_pause(player, true);
    if (player->seeking)
        seek_by_intervals(console, direction);
    else if (direction > 0)
        player_step(player);
    else
        player_seek(player, excess(snapshot_window_ns(snapshot), snapshot->interval_ns));
}

static void cycle_speed(struct console *console, int unused)
{
    console->player.speed = console->player.speed < FASTEST_REPLAY ? console->player.speed * 4 : 1;
    console->player.due_ns = 0;
}

static void repaint(struct console *console, int unused)
{
    canvas_repaint();
}

enum place {
    IN_LIST = 1 << 0,
    IN_DETAIL = 1 << 1,
    IN_HELP = 1 << 2,
    ON_FIGURES = IN_LIST | IN_DETAIL,
    ANYWHERE = ON_FIGURES | IN_HELP,
    ONLY_LIVE = 1 << 3,
    ONLY_REPLAY = 1 << 4,
};

struct binding {
    int keys[4];
    unsigned places;
    void (*act)(struct console *console, int argument);
    int argument;
    int bar_rank;          /* as the screen narrows, the highest goes first */
    const char *bar_label; /* NULL to leave it off the key bar */
    const char *help;
    const char *section; /* starts one in the help */
};

#define LAST_BAR_RANK 12
#define K(name) SPECIAL(KEY_##name)
#define F(number) SPECIAL(KEY_F(number))

/* clang-format off */
static const struct binding bindings[] = {
    {{'?', 'h', F(1)}, ANYWHERE, toggle_help, .help = "Show or leave this help",
     .bar_label = "Help", .section = "Keys"},
    {{'q', F(10)}, ANYWHERE, quit, .help = "Quit, as does Ctrl-C", .bar_label = "Quit"},
    {{'\n'}, IN_LIST, open_detail, .help = "Open the selected row's detail",
     .bar_label = "Detail", .bar_rank = 1},
    {{ESCAPE, '\b'}, ANYWHERE, go_back, .help = "Go back; in a table, clear the filter",
     .bar_label = "Back", .bar_rank = 1},
    {{K(UP), 'k'}, ANYWHERE, move_by_lines, -1, .help = "Up a line"},
    {{K(DOWN), 'j'}, ANYWHERE, move_by_lines, 1, .help = "Down a line"},
    {{K(PPAGE)}, ANYWHERE, move_by_pages, -1, .help = "Up a page"},
    {{K(NPAGE)}, ANYWHERE, move_by_pages, 1, .help = "Down a page"},
    {{K(HOME)}, ANYWHERE, move_by_lines, -FAR, .help = "To the top"},
    {{K(END)}, ANYWHERE, move_by_lines, FAR, .help = "To the bottom"},
    {{'1'}, ANYWHERE, show_view, 0, .help = "Backends"},
    {{'2'}, ANYWHERE, show_view, 1, .help = "Statements"},
    {{'3'}, ANYWHERE, show_view, 2, .help = "Relations"},
    {{'4'}, ANYWHERE, show_view, 3, .help = "Workers and devices"},
    {{'\t'}, ANYWHERE, cycle_view, 1, .help = "The next view"},
    {{K(BTAB)}, ANYWHERE, cycle_view, -1, .help = "The previous view"},
    {{CONTROL('L')}, ANYWHERE, repaint, .help = "Repaint the screen"},

    {{'/', F(4), F(3)}, IN_LIST, prompt_for_filter,
     .help = "Filter by PID, type, statement or name as you type",
     .bar_label = "Filter", .bar_rank = 3, .section = "Keys for tables"},
    {{'>', K(RIGHT), F(6)}, IN_LIST, shift_sort, 1, .help = "Sort by the next column",
     .bar_label = "Sort", .bar_rank = 4},
    {{'<', K(LEFT)}, IN_LIST, shift_sort, -1, .help = "Sort by the previous column"},
    {{'r', 'I'}, IN_LIST, reverse_sort, .help = "Reverse the order"},
    {{'o'}, IN_LIST, toggle_active_only, .help = "Only active rows, or all",
     .bar_label = "Active", .bar_rank = 8},

    {{' ', 'Z'}, ON_FIGURES, toggle_pause,
     .help = "Pause or go on. Live, counting and recording continue meanwhile",
     .bar_label = "Pause", .bar_rank = 2, .section = "Keys for figures"},
    {{'a'}, ON_FIGURES, toggle_cumulative, .help = "Cumulative figures, or the last interval's",
     .bar_label = "Totals", .bar_rank = 6},
    {{'+', '='}, ON_FIGURES, change_interval, 1, .help = "A longer interval"},
    {{'-'}, ON_FIGURES, change_interval, -1, .help = "A shorter interval"},
    {{'b'}, ON_FIGURES, set_baseline, true,
     .help = "Mark a baseline and show the change from it; cumulative figures restart there",
     .bar_label = "Baseline", .bar_rank = 7},
    {{'B'}, ON_FIGURES, set_baseline, false, .help = "Drop the baseline"},
    {{'s'}, ON_FIGURES, save_view, .help = "Save the view's rows as CSV in the current directory",
     .bar_label = "CSV", .bar_rank = 9},
    {{'w'}, ON_FIGURES | ONLY_LIVE, toggle_recording,
     .help = "Start or stop recording a capture in the current directory",
     .bar_label = "Record", .bar_rank = 10},

    {{'z'}, ON_FIGURES, timeline_zoom, -1, .help = "Zoom in, down to 10us a column",
     .bar_label = "Zoom in", .bar_rank = 3, .section = "Keys for the timeline"},
    {{'x'}, ON_FIGURES, timeline_zoom, 1, .help = "Zoom out, up to 10s a column",
     .bar_label = "Out", .bar_rank = 4},
    {{'0'}, ON_FIGURES, timeline_zoom, 0, .help = "Fit the row's latest run of reads"},
    {{K(LEFT), '<'}, IN_DETAIL, timeline_pan, -1, .help = "Look earlier, in the detail"},
    {{K(RIGHT), '>'}, IN_DETAIL, timeline_pan, 1, .help = "Look later, in the detail"},

    {{'.'}, ON_FIGURES | ONLY_REPLAY, step, 1, .help = "Pause, and step an interval forward",
     .bar_label = "Step", .bar_rank = 5, .section = "Keys for a replay (-r)"},
    {{','}, ON_FIGURES | ONLY_REPLAY, step, -1, .help = "Pause, and step an interval back"},
    {{']'}, ON_FIGURES | ONLY_REPLAY, seek_by_intervals, SEEK_INTERVALS,
     .help = "Skip ten intervals forward", .bar_label = "Skip", .bar_rank = 11},
    {{'['}, ON_FIGURES | ONLY_REPLAY, seek_by_intervals, -SEEK_INTERVALS,
     .help = "Skip ten intervals back"},
    {{'}'}, ON_FIGURES | ONLY_REPLAY, seek_to_either_end, 1, .help = "Skip to the end"},
    {{'{'}, ON_FIGURES | ONLY_REPLAY, seek_to_either_end, -1, .help = "Skip to the start"},
    {{'g'}, ON_FIGURES | ONLY_REPLAY, prompt_for_time, .help = "Go to a time, and pause there",
     .bar_label = "Go to", .bar_rank = 12},
    {{'f'}, ON_FIGURES | ONLY_REPLAY, cycle_speed, .help = "Play at 4, 16, 64 or 1 times the speed"},
};

static const struct {
    int key;
    const char *name;
} key_names[] = {
    {'\n', "Enter"}, {ESCAPE, "Esc"}, {'\b', "Backspace"}, {'\t', "Tab"}, {' ', "Space"},
    {K(UP), "Up"}, {K(DOWN), "Down"}, {K(LEFT), "Left"}, {K(RIGHT), "Right"}, {K(HOME), "Home"},
    {K(END), "End"}, {K(PPAGE), "PgUp"}, {K(NPAGE), "PgDn"}, {K(BTAB), "Shift-Tab"},
    {CONTROL('L'), "Ctrl-L"},
};
/* clang-format on */

#define FOR_EACH_BINDING(each)                                                                     \
    for (const struct binding *(each) = bindings; (each) < bindings + LENGTH_OF(bindings); (each)++)

static struct short_text name_of_key(int key)
{
    struct short_text name = {{(char)key}};
    if (key >= F(1) && key <= F(12))
        snprintf(name.text, sizeof(name.text), "F%d", key - F(0));
    for (size_t i = 0; i < LENGTH_OF(key_names); i++) {
        if (key_names[i].key == key)
            COPY_TEXT(name.text, key_names[i].name);
    }
    return name;
}

static unsigned place_of(const struct console *console)
{
    if (console->in_help)
        return IN_HELP;
    return console->in_detail ? IN_DETAIL : IN_LIST;
}

static bool suits_source(const struct console *console, const struct binding *binding)
{
    return !(binding->places & (player_is_replay(&console->player) ? ONLY_LIVE : ONLY_REPLAY));
}

static bool is_bound_to(const struct binding *binding, int key)
{
    for (size_t i = 0; i < LENGTH_OF(binding->keys) && binding->keys[i]; i++) {
        if (binding->keys[i] == key)
            return true;
    }
    return false;
}

void keys_press(struct console *console, int key)
{
    messages_dismiss();
    if (console->prompt) {
        prompt_press(console, key);
        return;
    }
    FOR_EACH_BINDING (binding) {
        if (!(binding->places & place_of(console)) || !is_bound_to(binding, key))
            continue;
        if (suits_source(console, binding))
            binding->act(console, binding->argument);
        else
            messages_hint(binding->places & ONLY_LIVE ? "That key works only on a live system."
                                                      : "That key works only in a replay (-r).");
        return;
    }
}

static bool is_on_bar(const struct console *console, const struct binding *binding)
{
    unsigned place = place_of(console);
    bool pointless = (binding->act == go_back && place == IN_LIST) ||
                     (binding->act == timeline_zoom && place == IN_LIST);
    return binding->bar_label && binding->places & place && suits_source(console, binding) &&
           !pointless;
}

static const char *bar_label_of(const struct console *console, const struct binding *binding)
{
    const struct player *player = &console->player;
    if (binding->act == toggle_pause && (player->paused || player->ended))
        return "Play";
    if (binding->act == toggle_recording && player->recording_path)
        return "Stop";
    return binding->bar_label;
}

static int bar_width(const struct console *console, int last_rank, int gap)
{
    size_t width = 0;
    FOR_EACH_BINDING (binding) {
        if (is_on_bar(console, binding) && binding->bar_rank <= last_rank)
            width += strlen(name_of_key(binding->keys[0]).text) +
                     strlen(bar_label_of(console, binding)) + 1 + (size_t)gap;
    }
    return (int)width - gap;
}

void draw_key_bar(const struct console *console, struct area line)
{
    const struct scroll *scroll =
        console->in_help ? &console->help_scroll : &console->detail_scroll;
    if (place_of(console) != IN_LIST && scroll->hidden_below > 0) {
        put_right(&line, STYLE_STRONG, glyph(GLYPH_DESCENDING));
        put_right(&line, STYLE_STRONG, " more");
    }

    int last_rank = LAST_BAR_RANK;
    while (last_rank > 0 && bar_width(console, last_rank, 1) > line.width)
        last_rank--;
    int gap = bar_width(console, last_rank, 2) <= line.width ? 2 : 1;
    FOR_EACH_BINDING (binding) {
        if (!is_on_bar(console, binding) || binding->bar_rank > last_rank)
            continue;
        put(&line, STYLE_STRONG, name_of_key(binding->keys[0]).text);
        cut_left(&line, 1);
        put(&line, STYLE_DEPTH, bar_label_of(console, binding));
        cut_left(&line, gap);
    }
}

void draw_key_help(struct area *page)
{
    FOR_EACH_BINDING (binding) {
        if (binding->section)
            draw_help_heading(page, binding->section);
        struct phrase names = {""};
        for (size_t i = 0; i < LENGTH_OF(binding->keys) && binding->keys[i]; i++) {
            size_t used = strlen(names.text);
            snprintf(names.text + used, sizeof(names.text) - used, "%s ",
                     name_of_key(binding->keys[i]).text);
        }
        draw_help_entry(page, names.text, binding->help);
    }
}
