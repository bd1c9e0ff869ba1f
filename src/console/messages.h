/* Remarks made while the console covers stderr: shown for a while, and printed when it ends. */
#pragma once

void messages_begin(void);
void messages_end(void);

/* For the screen only. */
void messages_hint(const char *text);

/* NULL if there is none, or it has been up long enough. */
const char *messages_current(void);
void messages_dismiss(void);
