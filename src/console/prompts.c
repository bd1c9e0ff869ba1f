/* Typing a filter or a time. */
#include "fields.h"
#include "messages.h"
#include "state.h"
#include "terminal.h"

#include <limits.h>
#include <string.h>

#define LATEST_SECONDS 1e9

static void apply_filter(struct console *console)
{
    COPY_TEXT(console->listing->filter, console->typed);
}

/* The row that was found stays selected when the filter goes. */
static void keep_filter(struct console *console)
{
    listing_move(console->listing, 0);
}

void prompt_for_filter(struct console *console, int unused)
{
    static const struct prompt prompt = {"Filter: ", "Enter keeps, Esc clears", apply_filter,
                                         keep_filter};
    console->prompt = &prompt;
    COPY_TEXT(console->typed, console->listing->filter);
}

/* "90", "1.5s", "2m", "1:30" or "1:02:03". Negative if it is none of these. */
static double parse_seconds(const char *text)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1}, {"s", 1}, {"ms", 1e-3}, {"m", 60}, {"min", 60}, {"h", 3600}};

    double sum = 0;
    char *end;
    for (;; text = end + 1) {
        double part = strtod(text, &end);
        if (end == text || !(part >= 0 && part < LATEST_SECONDS))
            return -1;
        sum = sum * 60 + part;
        if (*end != ':')
            break;
    }
    end += strspn(end, " ");
    size_t length = strcspn(end, " ");
    for (size_t i = 0; i < LENGTH_OF(units); i++) {
        if (strlen(units[i].suffix) == length && strncmp(end, units[i].suffix, length) == 0 &&
            !end[length + strspn(end + length, " ")])
            return MIN(sum * units[i].seconds, LATEST_SECONDS);
    }
    return -1;
}

static void go_to_time(struct console *console)
{
    double seconds = parse_seconds(console->typed);
    if (seconds < 0) {
        messages_hint("That is not a time. Give it from the capture's start: 90, 1.5s or 1:30.");
        return;
    }
    player_pause(&console->player, true);
    player_seek(&console->player, (uint64_t)(seconds * NS_PER_SECOND));
}

void prompt_for_time(struct console *console, int unused)
{
    static const struct prompt prompt = {"Go to: ", "90, 1.5s or 1:30", NULL, go_to_time};
    console->prompt = &prompt;
    *console->typed = '\0';
}

static void edit(char *typed, int key)
{
    size_t length = strlen(typed);
    char bytes[MB_LEN_MAX];
    int count = key >= ' ' && key < FIRST_SPECIAL_KEY ? wctomb(bytes, (wchar_t)key) : -1;
    if (key == ESCAPE || key == CONTROL('U')) {
        length = 0;
    } else if (key == '\b' && length > 0) {
        length = whole_characters(typed, length - 1);
    } else if (count > 0 && length + (size_t)count < MAX_TYPED_BYTES) {
        memcpy(typed + length, bytes, (size_t)count);
        length += (size_t)count;
    }
    typed[length] = '\0';
}

void prompt_press(struct console *console, int key)
{
    const struct prompt *prompt = console->prompt;
    edit(console->typed, key);
    if (prompt->changed)
        prompt->changed(console);
    if (key == '\n' || key == ESCAPE)
        console->prompt = NULL;
    if (key == '\n')
        prompt->accepted(console);
}

void draw_prompt(const struct console *console, struct area line)
{
    put(&line, STYLE_HEADING, console->prompt->label);
    put(&line, STYLE_STRONG, console->typed);
    put(&line, STYLE_CHOSEN, " ");
    if (text_width(console->prompt->hint) < line.width)
        put_right(&line, STYLE_FAINT, console->prompt->hint);
}
