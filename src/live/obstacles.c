#include "kernel.h"
#include "process.h"

#include <errno.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BTF_PATH "/sys/kernel/btf/vmlinux"

static bool has_capability(unsigned capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

int obstacles_check(void)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return fail("loading probes needs root, or CAP_BPF and CAP_PERFMON; run pgiotop with sudo");
    if (access(BTF_PATH, R_OK) != 0)
        return fail("the kernel's type information (BTF) is missing from " BTF_PATH
                    "; mount sysfs, "
                    "or boot a kernel built with CONFIG_DEBUG_INFO_BTF, as the distributions' are");
    return 0;
}

/* Integrity mode, which Secure Boot turns on, leaves tracing alone. */
static bool is_locked_down(void)
{
    char modes[128] = "";
    FILE *file = fopen("/sys/kernel/security/lockdown", "re");
    if (!file)
        return false;
    bool locked = fgets(modes, sizeof(modes), file) && strstr(modes, "[confidentiality]");
    fclose(file);
    return locked;
}

static bool is_in_user_namespace(void)
{
    char map[128];
    return process_read_entry(getpid(), "uid_map", map, sizeof(map)) > 0 &&
           !strstr(map, "4294967295");
}

void obstacles_explain(const char *failed_step, int error)
{
    if (is_locked_down())
        fail("the kernel is in lockdown (confidentiality mode), which forbids probes to read "
             "memory; boot with lockdown=integrity");
    else if (error == EPERM && is_in_user_namespace())
        fail("probes cannot be loaded from inside a user namespace; run pgiotop on the host");
    else if (error == EPERM)
        fail("not permitted to %s; a container's seccomp profile, a security module or kernel "
             "lockdown forbids it, so run pgiotop on the host",
             failed_step);
    else if (error == ENOMEM)
        fail("not enough memory to %s", failed_step);
    else
        fail("cannot %s: %s; pgiotop needs Linux 6.1 or later, and --verbose shows the details",
             failed_step, strerror(error));
}
