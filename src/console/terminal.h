/* Owning the terminal: its modes, its keys, its size, and giving it back whatever happens. */
#pragma once

#include "base.h"

/* Beside these, a key is a character, or one of curses' KEY_ codes wrapped in SPECIAL(). */
enum {
    NO_KEY = -1,
    TERMINAL_CLOSED = -2,
    TERMINAL_RESIZED = -3,
    ESCAPE = 0x1b,
    FIRST_SPECIAL_KEY = 0x110000, /* past Unicode */
};

#define SPECIAL(curses_code) (FIRST_SPECIAL_KEY + (curses_code))
#define CONTROL(letter) ((letter)&0x1f)

/* Returns 0, or -1 after saying why. */
int terminal_open(void);

/* Does nothing unless it is open. */
void terminal_close(void);

/* Readable when terminal_read_key() has something new. */
int terminal_wake_fd(void);

/* Never waits. Every form of Enter gives '\n', and of Backspace '\b'. */
int terminal_read_key(void);
