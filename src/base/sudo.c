#include "sudo.h"

#include "base.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <unistd.h>

struct user {
    uid_t uid;
    gid_t gid;
    const struct passwd *account; /* may be NULL */
};

static bool find_user(struct user *user)
{
    const char *uid = getenv("SUDO_UID"), *gid = getenv("SUDO_GID");
    if (geteuid() != 0 || !uid || !gid)
        return false;
    user->uid = (uid_t)strtoul(uid, NULL, 10);
    user->gid = (gid_t)strtoul(gid, NULL, 10);
    user->account = getpwuid(user->uid);
    return user->uid != 0;
}

static int take_groups(const struct user *user)
{
    return user->account ? initgroups(user->account->pw_name, user->gid) : setgroups(0, NULL);
}

void sudo_borrow_user(void)
{
    struct user user;
    if (!find_user(&user))
        return;
    take_groups(&user);
    setfsgid(user.gid);
    setfsuid(user.uid);
}

void sudo_return_user(void)
{
    int error = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    errno = error;
}

int sudo_become_user(void)
{
    struct user user;
    if (!find_user(&user))
        return 0;
    if (take_groups(&user) != 0 || setgid(user.gid) != 0 || setuid(user.uid) != 0)
        return -1;
    if (user.account) {
        setenv("HOME", user.account->pw_dir, 1);
        setenv("USER", user.account->pw_name, 1);
        setenv("LOGNAME", user.account->pw_name, 1);
    }
    return 0;
}
