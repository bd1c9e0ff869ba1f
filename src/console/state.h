/* What the keys change and the screens show. console.c has a map of the files. */
#pragma once

#include "canvas.h"
#include "listing.h"
#include "player.h"

/* A stretch of the depth timeline. */
struct timeline_window {
    uint64_t column_ns;
    uint64_t end_ns;
    int columns;
    uint64_t present_ns; /* live, events run ahead of the interval that is on show */
};

/* A page that is longer than the screen. */
struct scroll {
    long first_line;
    long hidden_below; /* as last drawn */
};

struct console;

/* A line of text being typed in place of the key bar. */
struct prompt {
    const char *label;
    const char *hint;
    void (*changed)(struct console *console); /* may be NULL */
    void (*accepted)(struct console *console);
};

struct console {
    struct player player;
    struct perspective perspective;
    struct listing listings[VIEW_COUNT];
    struct listing *listing; /* the one on show */
    bool active_only;
    bool in_detail;
    bool in_help;
    bool quitting;

    struct scroll detail_scroll;
    struct scroll help_scroll;
    int page_lines; /* how far PgDn goes */

    struct timeline_window wanted_window; /* a field that is 0 is chosen to fit the row */
    struct timeline_window drawn_window;

    const struct prompt *prompt;
    char typed[MAX_TYPED_BYTES];
};

static inline const struct snapshot *console_snapshot(const struct console *console)
{
    return player_scene(&console->player)->snapshot;
}

/* keys.c */
void keys_press(struct console *console, int key);
void draw_key_bar(const struct console *console, struct area line);
void draw_key_help(struct area *page);

/* prompts.c */
void prompt_for_filter(struct console *console, int unused);
void prompt_for_time(struct console *console, int unused);
void prompt_press(struct console *console, int key);
void draw_prompt(const struct console *console, struct area line);

/* save.c */
void save_view(struct console *console, int unused);
void toggle_recording(struct console *console, int unused);

/* Those that take a pointer to an area cut off the lines that they use. */

/* header.c */
void draw_status(const struct console *console, struct area *screen);
void draw_server(struct area line, const struct snapshot *snapshot,
                 const struct server_record *server);
void draw_servers(const struct console *console, struct area *screen, int max_lines);
void draw_totals(const struct console *console, struct area *screen);
void draw_tabs(const struct console *console, struct area line);
void draw_header_help(struct area *page);

/* grid.c */
int grid_height(const struct console *console);
void draw_grid(struct console *console, struct area area);

/* detail.c */
void draw_preview(struct console *console, struct area area);
void draw_detail(struct console *console, struct area *page, int visible_lines);

/* timeline_chart.c */
void draw_timeline(struct console *console, const struct figures *figures, struct area area);
void timeline_zoom(struct console *console, int direction);
void timeline_pan(struct console *console, int direction);

/* help.c */
void draw_help(struct console *console, struct area *page, int visible_lines);
void draw_help_heading(struct area *page, const char *title);
void draw_help_entry(struct area *page, const char *term, const char *meaning);

/* screen.c */
void compose_screen(struct console *console);
