#include "kernel.h"
#include "process.h"

#include <bpf/bpf.h>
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

/* Tried, because a container seldom has the file that tells of lockdown. It is never attached. */
static bool may_read_kernel_memory(void)
{
    static const struct bpf_insn code[] = {
        {BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = BPF_REG_1, .src_reg = BPF_REG_10},
        {BPF_ALU64 | BPF_ADD, .dst_reg = BPF_REG_1, .imm = -8},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_2, .imm = 8},
        {BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_3, .imm = 0},
        {BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel},
        {BPF_JMP | BPF_EXIT, .imm = 0},
    };
    int fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, LENGTH_OF(code), NULL);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

int obstacles_check(void)
{
    if (!has_capability(CAP_SYS_ADMIN) && !(has_capability(CAP_BPF) && has_capability(CAP_PERFMON)))
        return fail("loading probes needs root, or CAP_BPF and CAP_PERFMON; run pgiotop with sudo");
    if (access(BTF_PATH, R_OK) != 0)
        return fail("the kernel's type information (BTF) is missing from " BTF_PATH
                    "; mount sysfs, "
                    "or boot a kernel built with CONFIG_DEBUG_INFO_BTF, as the distributions' are");

    /*
     * This must precede any mount of tracefs. A kernel that was booted in lockdown holds no mount
     * of its own, and 6.12 and later oops when the last one goes.
     */
    if (may_read_kernel_memory())
        return 0;
    int error = errno;
    if (error == EINVAL && !is_locked_down())
        return fail("the kernel refuses probes that read its memory; it is in lockdown "
                    "(confidentiality mode), or was built without CONFIG_BPF_EVENTS");
    obstacles_explain("load a probe", error);
    return -1;
}
