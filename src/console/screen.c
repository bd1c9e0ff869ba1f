/* Shares the screen out among the parts. */
#include "messages.h"
#include "state.h"

#define LINES_FOR_TOTALS 14
#define LINES_FOR_PREVIEW 15
#define LEAST_PREVIEW_LINES 8
#define LINES_PER_SERVER 8
#define MESSAGE_LINES 3
#define ENDLESS_PAGE 10000

/* A page's length is known only once it is drawn. Returns false if it was scrolled too far. */
static bool draw_page(struct console *console, struct area window, struct scroll *scroll,
                      void (*draw)(struct console *, struct area *page, int visible_lines))
{
    scroll->first_line = MAX(0, MIN(scroll->first_line, ENDLESS_PAGE));
    struct area page = window;
    page.top -= (int)scroll->first_line;
    page.height = ENDLESS_PAGE;
    canvas_clip(window);
    draw(console, &page, window.height);

    long last_start = MAX(0, ENDLESS_PAGE - page.height - window.height);
    bool in_range = scroll->first_line <= last_start;
    scroll->first_line = MIN(scroll->first_line, last_start);
    scroll->hidden_below = last_start - scroll->first_line;
    console->page_lines = MAX(window.height - 1, 1);
    return in_range;
}

static void draw_list(struct console *console, struct area area, int screen_lines)
{
    if (screen_lines >= LINES_FOR_TOTALS)
        draw_totals(console, &area);
    struct area tabs = cut_top(&area, 1);
    if (area.height >= LINES_FOR_PREVIEW && console->listing->count > 0) {
        /* The table gives up lines that it has no rows for, but only so many. */
        int least = MAX(LEAST_PREVIEW_LINES, area.height / 3);
        int most = MAX(least, MIN(area.height * 3 / 5, 2 * LEAST_PREVIEW_LINES));
        int spare = area.height - grid_height(console) - 1;
        draw_preview(console, cut_bottom(&area, spare >= most ? most : least));
    }
    draw_grid(console, area);
    draw_tabs(console, tabs);
}

/* Over what is there, so that nothing moves when it comes and goes. */
static void draw_message(struct area area, const char *message)
{
    /* Wrapping at spaces can take a line more than the bare width says. */
    int width = text_width(message);
    int lines = width <= area.width ? 1 : howmany(width + area.width / 4, MAX(area.width, 1));
    struct area box = cut_bottom(&area, MIN(lines, MESSAGE_LINES));
    for (struct area rest = box; rest.height > 0;)
        fill_line(cut_top(&rest, 1), STYLE_BAR, " ");
    put_wrapped(&box, STYLE_BAR, message);
}

static bool try_composing(struct console *console)
{
    const struct area screen = canvas_begin();
    struct area body = screen;
    draw_status(console, &body);
    struct area last_line = cut_bottom(&body, 1);

    bool settled = true;
    if (console->in_help) {
        settled = draw_page(console, body, &console->help_scroll, draw_help);
    } else if (console->in_detail) {
        settled = draw_page(console, body, &console->detail_scroll, draw_detail);
    } else {
        draw_servers(console, &body, MAX(screen.height / LINES_PER_SERVER, 1));
        draw_list(console, body, screen.height);
    }

    canvas_clip(screen);
    if (messages_current())
        draw_message(body, messages_current());
    if (console->prompt)
        draw_prompt(console, last_line);
    else
        draw_key_bar(console, last_line);
    return settled;
}

void compose_screen(struct console *console)
{
    listing_update(console->listing, console_snapshot(console), &console->perspective,
                   console->active_only);
    if (!try_composing(console))
        try_composing(console);
}
