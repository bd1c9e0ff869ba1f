/*
 * The console's loop. Around it:
 *
 *   player    the session: pause, seek, recording     history   each row's past; timeline
 *   still     a copy of the snapshot, for a pause     figures   interval, total or baseline
 *   views     the tables of views and columns         listing   filter, sort and selection
 *   keys      the table of keys; prompts, save        screen    header, grid, detail, help
 *   terminal  modes, signals and input                canvas    text and colour; charts
 */
#include "console.h"

#include "messages.h"
#include "state.h"
#include "terminal.h"

#include <stdio.h>

/* Intervals can be shorter than this, but no eye needs them drawn. */
#define LEAST_FRAME_NS (40 * NS_PER_MS)
/* So that a flood of keys cannot keep the session from draining the kernel's events. */
#define MOST_NS_ON_KEYS (20 * NS_PER_MS)

/* A key acts on the screen as the keys before it left it. Returns whether there were any. */
static bool handle_keys(struct console *console, bool scene_changed)
{
    uint64_t until_ns = monotonic_ns() + MOST_NS_ON_KEYS;
    bool any = false;
    int key;
    while (!console->quitting && monotonic_ns() < until_ns &&
           (key = terminal_read_key()) != NO_KEY) {
        if (scene_changed && !any)
            compose_screen(console);
        if (key == TERMINAL_CLOSED)
            console->quitting = true;
        else if (key != TERMINAL_RESIZED)
            keys_press(console, key);
        compose_screen(console);
        any = true;
    }
    return any;
}

/* A limit that the user set ends the console too. Else what was seen stays on show. */
static bool is_over(const struct console *console)
{
    const struct player *player = &console->player;
    bool limited = player->options.duration_ns || player->options.interval_count;
    return console->quitting || session_signalled() ||
           (player->ended && limited && !player_is_replay(player) && !player->options.child_argv);
}

/* Whether a frame may be skipped, because another interval is sure to come at once. */
static bool outruns_frames(const struct player *player)
{
    bool quick = player->options.interval_ns / player->speed < LEAST_FRAME_NS;
    return !player->ended && (player->seeking || (quick && !player->paused));
}

static void interact(struct console *console)
{
    struct player *player = &console->player;
    uint64_t next_frame_ns = 0;
    bool stale = true;
    while (!is_over(console)) {
        bool shown = handle_keys(console, stale);
        if (!shown && stale && (monotonic_ns() >= next_frame_ns || !outruns_frames(player))) {
            compose_screen(console);
            shown = true;
        }
        if (shown) {
            canvas_show();
            next_frame_ns = monotonic_ns() + LEAST_FRAME_NS;
            stale = false;
        }
        if (console->quitting)
            break;

        bool was_live = player->session && !player_is_replay(player);
        stale |= player_run(player, terminal_wake_fd());
        if (was_live && player->ended)
            console->perspective.cumulative = true;
    }
}

/* COMMAND keeps the terminal, so the console has to wait for it. */
static void watch_command(struct console *console)
{
    remark("watching %s; the console opens when it ends (-b prints figures meanwhile)",
           console->player.options.child_argv[0]);
    while (!console->player.ended)
        player_run(&console->player, -1);
    console->perspective.cumulative = true;
}

int console_run(const struct options *options)
{
    struct console console = {0};
    for (size_t i = 0; i < VIEW_COUNT; i++)
        listing_init(&console.listings[i], &views[i]);
    console.listing = &console.listings[0];

    if (!options->child_argv)
        messages_begin();
    bool failed = player_open(&console.player, options) < 0;
    if (!failed && options->child_argv) {
        watch_command(&console);
        messages_begin();
    }
    if (!failed && !session_signalled()) {
        failed = terminal_open() < 0;
        if (!failed)
            interact(&console);
        terminal_close();
    }
    messages_end();

    int status = player_close(&console.player);
    baseline_clear(&console.perspective);
    for (size_t i = 0; i < VIEW_COUNT; i++)
        listing_free(&console.listings[i]);
    return failed ? EXIT_FAILURE : status;
}
