/* The user who ran pgiotop through sudo. Without sudo these do nothing. */
#pragma once

/* Between these two calls, files are opened and made with that user's rights. */
void sudo_borrow_user(void);
void sudo_return_user(void);

/* For good, in a child that is about to exec. Returns 0, or -1 with errno set. */
int sudo_become_user(void);
