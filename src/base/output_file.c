#include "output_file.h"

#include "sudo.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 16

static bool is_trusted(uid_t owner)
{
    const uid_t only_ask = (uid_t)-1;
    return owner == 0 || owner == (uid_t)setfsuid(only_ask);
}

/* Takes the descriptor over. Follows only the links that root or the user made. */
/* NOLINTNEXTLINE(misc-no-recursion): links_left bounds it */
static int descend(int directory, char *path, int links_left)
{
    if (path[0] == '/') {
        close(directory);
        directory = open("/", O_PATH | O_CLOEXEC);
    }
    for (char *name; directory >= 0 && (name = strsep(&path, "/"));) {
        int next = openat(directory, *name ? name : ".", O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        if (next >= 0 && fstat(next, &status) == 0 && S_ISLNK(status.st_mode)) {
            char target[PATH_MAX] = "";
            bool follow = is_trusted(status.st_uid) && links_left > 0 &&
                          readlinkat(next, "", target, sizeof(target) - 1) > 0;
            close(next);
            errno = ELOOP;
            next = follow ? descend(dup(directory), target, links_left - 1) : -1;
        }
        close(directory);
        directory = next;
    }
    return directory;
}

static int open_parent(const char *path)
{
    char *parent = xstrdup(path);
    *basename(parent) = '\0';
    int directory = descend(open(".", O_PATH | O_CLOEXEC), parent, MAX_LINKS);
    free(parent);
    return directory;
}

static bool names_own_descriptor(const char *path)
{
    int end = 0;
    sscanf(path, "/dev/fd/%*[0-9]%n", &end);
    return (end > 0 && path[end] == '\0') || strcmp(path, "/dev/stderr") == 0;
}

static int open_or_create(struct output_file *file)
{
    const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
    if (names_own_descriptor(file->path))
        return open(file->path, flags);

    int directory = open_parent(file->path);
    if (directory < 0)
        return -1;
    const char *name = *basename(file->path) ? basename(file->path) : ".";
    int fd = openat(directory, name, flags | O_CREAT | O_EXCL, file->mode);
    file->created = fd >= 0;
    if (fd < 0 && errno == EEXIST)
        fd = openat(directory, name, flags | O_NOFOLLOW);
    close(directory);

    /* Its owner could read it whatever its mode. */
    struct stat status;
    if (fd >= 0 && !file->created && file->mode == MODE_PRIVATE && fstat(fd, &status) == 0 &&
        !is_trusted(status.st_uid)) {
        close(fd);
        errno = EEXIST;
        return -1;
    }
    return fd;
}

static int cannot_write(const char *path)
{
    if (errno == ELOOP)
        return fail("will not write %s through a symbolic link; name the file itself", path);
    if (errno == EEXIST)
        return fail("will not write %s: it belongs to another user", path);
    return fail("cannot write %s: %s", path ? path : "the output", strerror(errno));
}

int output_open(struct output_file *file, const char *path, mode_t mode)
{
    *file = (struct output_file){.stream = stdout, .mode = mode};
    if (!path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return 0;

    file->path = xstrdup(path);
    sudo_borrow_user();
    int fd = open_or_create(file);
    sudo_return_user();
    file->stream = fd < 0 ? NULL : fdopen(fd, "w");
    if (file->stream)
        return 0;
    cannot_write(path);
    free(file->path);
    file->path = NULL;
    return -1;
}

static bool is_regular(const struct output_file *file)
{
    struct stat status;
    return file->path && fstat(fileno(file->stream), &status) == 0 && S_ISREG(status.st_mode);
}

void output_begin(struct output_file *file)
{
    file->begun = true;
    int fd = fileno(file->stream);
    if (is_regular(file) &&
        ((file->mode == MODE_PRIVATE && fchmod(fd, file->mode) != 0) || ftruncate(fd, 0) != 0)) {
        cannot_write(file->path);
        file->failed = true;
    }
}

/* What is written after a failure must not land behind the last whole row. */
static void cut_back(struct output_file *file)
{
    __fpurge(file->stream);
    if (is_regular(file) && ftruncate(fileno(file->stream), file->whole_bytes) != 0)
        remark("%s may end in the middle of a row", file->path);
}

bool output_flush(struct output_file *file)
{
    if (!file->failed && !file->reader_left) {
        if (fflush(file->stream) == 0 && !ferror(file->stream)) {
            file->whole_bytes = file->path ? ftello(file->stream) : 0;
            return true;
        }
        file->reader_left = errno == EPIPE;
        file->failed = !file->reader_left;
        if (file->failed)
            cannot_write(file->path);
    }
    cut_back(file);
    return false;
}

static void remove_file(const char *path)
{
    sudo_borrow_user();
    int directory = open_parent(path);
    if (directory >= 0) {
        unlinkat(directory, basename(path), 0);
        close(directory);
    }
    sudo_return_user();
}

int output_close(struct output_file *file)
{
    if (!file->stream)
        return 0;
    bool flushed = file->begun && output_flush(file);
    if (file->path && fclose(file->stream) != 0 && flushed) {
        cannot_write(file->path);
        file->failed = true;
    }
    if (file->path && file->created && !file->begun)
        remove_file(file->path);
    free(file->path);
    file->path = NULL;
    file->stream = NULL;
    return file->failed ? -1 : 0;
}

static int replace_in(int directory, const char *name, const char *content, size_t content_bytes)
{
    /* A rename would put a file in the place of a device or a pipe, such as /dev/null. */
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode)) {
        errno = S_ISLNK(status.st_mode) ? ELOOP : S_ISDIR(status.st_mode) ? EISDIR : ENOTSUP;
        return -1;
    }

    char *draft = xformat(".%s.%d.draft", name, getpid());
    int fd = openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, MODE_PRIVATE);
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "w");
    bool replaced = false;
    if (stream) {
        bool written =
            fchmod(fd, 0644) == 0 && fwrite(content, 1, content_bytes, stream) == content_bytes;
        replaced =
            fclose(stream) == 0 && written && renameat(directory, draft, directory, name) == 0;
        int error = errno;
        if (!replaced)
            unlinkat(directory, draft, 0);
        errno = error;
    }
    free(draft);
    return replaced ? 0 : -1;
}

int output_replace(const char *path, const char *content, size_t content_bytes)
{
    sudo_borrow_user();
    int directory = open_parent(path);
    int status = directory < 0 ? -1 : replace_in(directory, basename(path), content, content_bytes);
    sudo_return_user();
    if (status != 0)
        cannot_write(path);
    if (directory >= 0)
        close(directory);
    return status;
}
