#include "terminal.h"

#include "canvas.h"
#include "console.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>

#define ESCAPE_DELAY_MS 25

static SCREEN *screen;
static FILE *keyboard;
static int wake_fd = -1;
static int resize_fd = -1;

/* Standard input may be carrying the capture. */
static FILE *open_keyboard(void)
{
    return isatty(STDIN_FILENO) ? stdin : fopen("/dev/tty", "r+e");
}

static void close_keyboard(FILE *file)
{
    if (file && file != stdin)
        fclose(file);
}

static bool can_place_cursor(void)
{
    int error;
    if (setupterm(NULL, STDOUT_FILENO, &error) != OK) {
        const char *name = getenv("TERM");
        remark("the terminal type TERM=%s is unknown here, so these are plain lines; "
               "for the console, try TERM=xterm",
               name ? name : "");
        return false;
    }
    bool can = tigetstr("cup") != NULL;
    del_curterm(cur_term);
    return can;
}

bool console_is_possible(void)
{
    if (!isatty(STDOUT_FILENO))
        return false;
    FILE *file = open_keyboard();
    bool has_keys = file != NULL;
    close_keyboard(file);
    return has_keys && can_place_cursor();
}

/* A signal alone would be missed if it came while the session was not waiting. */
static void note_resize(int signal_number)
{
    int saved_errno = errno;
    eventfd_write(resize_fd, 1);
    errno = saved_errno;
}

/* endwin() is not safe in a handler, but the process is lost already and the terminal need not be.
 */
static void restore_and_die(int signal_number)
{
    if (screen)
        endwin();
    raise(signal_number);
}

static void catch_signals(void)
{
    static const int fatal[] = {SIGQUIT, SIGILL,  SIGABRT, SIGBUS,  SIGFPE,
                                SIGSEGV, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU};
    struct sigaction action = {.sa_handler = restore_and_die, .sa_flags = SA_RESETHAND};
    for (size_t i = 0; i < LENGTH_OF(fatal); i++) {
        struct sigaction current;
        if (sigaction(fatal[i], NULL, &current) == 0 && current.sa_handler == SIG_DFL)
            sigaction(fatal[i], &action, NULL);
    }

    action = (struct sigaction){.sa_handler = note_resize, .sa_flags = SA_RESTART};
    sigaction(SIGWINCH, &action, NULL);
    sigaction(SIGCONT, &action, NULL);
}

static bool wake_on(int fd)
{
    struct epoll_event event = {.events = EPOLLIN};
    return epoll_ctl(wake_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

/* Ctrl-S would block the screen's writes, and with them the draining of the kernel's events. */
static void ignore_flow_control(void)
{
    struct termios modes;
    if (tcgetattr(STDOUT_FILENO, &modes) < 0)
        return;
    modes.c_iflag &= ~(tcflag_t)IXON;
    tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    def_prog_mode();
}

int terminal_open(void)
{
    /* Only the character set: numbers in saved files must keep their decimal point. */
    setlocale(LC_CTYPE, "");
    keyboard = open_keyboard();
    wake_fd = epoll_create1(EPOLL_CLOEXEC);
    resize_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (!keyboard || !wake_on(fileno(keyboard)) || !wake_on(resize_fd))
        return fail("cannot read the keyboard: %s; -b prints plain lines", strerror(errno));

    catch_signals();
    screen = newterm(NULL, stdout, keyboard);
    if (!screen)
        return fail("cannot set up the terminal; -b prints plain lines");
    atexit(terminal_close);
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    typeahead(-1);
    curs_set(0);
    ignore_flow_control();
    canvas_set_up();
    return 0;
}

void terminal_close(void)
{
    if (!screen)
        return;
    endwin();
    delscreen(screen);
    screen = NULL;
    close_keyboard(keyboard);
}

int terminal_wake_fd(void)
{
    return wake_fd;
}

static bool follow_resize(void)
{
    eventfd_t count;
    if (eventfd_read(resize_fd, &count) < 0)
        return false;
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(size.ws_row, size.ws_col);
    /* After Ctrl-Z, ncurses leaves the arrows' mode off until it next reads a key. */
    keypad(stdscr, TRUE);
    canvas_repaint();
    return true;
}

/* No SIGHUP comes when it is not the controlling terminal. */
static bool has_hung_up(void)
{
    struct pollfd input = {.fd = fileno(keyboard)};
    return poll(&input, 1, 0) > 0;
}

int terminal_read_key(void)
{
    if (has_hung_up())
        return TERMINAL_CLOSED;
    if (follow_resize())
        return TERMINAL_RESIZED;

    wint_t code;
    int kind = get_wch(&code);
    if (kind == ERR)
        return NO_KEY;
    int key = kind == KEY_CODE_YES ? SPECIAL((int)code) : (int)code;
    switch (key) {
    case SPECIAL(KEY_RESIZE):
        return TERMINAL_RESIZED;
    case SPECIAL(KEY_ENTER):
    case '\r':
        return '\n';
    case SPECIAL(KEY_BACKSPACE):
    case 0x7f:
        return '\b';
    default:
        return key;
    }
}
