#include "child.h"

#include "sudo.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NOT_RUN 127
#define EXIT_SIGNAL_BASE 128

static bool is_on_path(const char *program)
{
    char *directories = xstrdup(getenv("PATH") ? getenv("PATH") : "/usr/bin:/bin");
    bool found = false;
    for (char *rest = directories, *directory; !found && (directory = strsep(&rest, ":"));) {
        char *path = xformat("%s/%s", *directory ? directory : ".", program);
        found = access(path, X_OK) == 0;
        free(path);
    }
    free(directories);
    return found;
}

int child_check(char **argv)
{
    if (!strchr(argv[0], '/'))
        return is_on_path(argv[0]) ? 0 : fail("cannot run %s: it is not on the PATH", argv[0]);
    return access(argv[0], X_OK) == 0 ? 0 : fail("cannot run %s: %s", argv[0], strerror(errno));
}

int child_start(struct child *child, char **argv)
{
    child->pid = fork();
    if (child->pid < 0) {
        child->pid = 0;
        return fail("cannot run %s: %s", argv[0], strerror(errno));
    }
    if (child->pid > 0)
        return 0;

    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    divert_remarks(NULL);
    if (sudo_become_user() == 0)
        execvp(argv[0], argv);
    fail("cannot run %s: %s", argv[0], strerror(errno));
    _exit(EXIT_NOT_RUN);
}

bool child_has_ended(struct child *child)
{
    int status;
    if (child->pid == 0 || waitpid(child->pid, &status, WNOHANG) != child->pid)
        return false;
    child->pid = 0;
    child->exit_status =
        WIFSIGNALED(status) ? EXIT_SIGNAL_BASE + WTERMSIG(status) : WEXITSTATUS(status);
    return true;
}

void child_dismiss(struct child *child, const struct snapshot *snapshot)
{
    if (child->pid == 0)
        return;
    /* The command may itself be a postmaster, and a watched process is never signalled. */
    for (size_t i = 0; i < snapshot->server_count; i++) {
        if ((pid_t)snapshot->servers[i]->head.pid == child->pid)
            return;
    }
    kill(child->pid, SIGTERM);

    const int patience_ms = 1000;
    for (int waited_ms = 0; waited_ms < patience_ms && !child_has_ended(child); waited_ms++)
        usleep(1000);
    child->exit_status = 0;
}
