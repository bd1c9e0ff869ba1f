/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The kernel types that the probes read, with only the fields they use. CO-RE finds the offsets. */
#pragma once
#define __VMLINUX_H__ /* tells libbpf's headers that pt_regs has the kernel's field names */

typedef signed char __s8;
typedef unsigned char __u8;
typedef short __s16;
typedef unsigned short __u16;
typedef int __s32;
typedef unsigned int __u32;
typedef long long __s64;
typedef unsigned long long __u64;
typedef __u16 __be16;
typedef __u32 __be32;
typedef __u32 __wsum;
typedef _Bool bool;
enum {
    false,
    true
};

/* Constants of the user-space ABI */
enum {
    BPF_MAP_TYPE_HASH = 1,
    BPF_MAP_TYPE_QUEUE = 22,
    BPF_MAP_TYPE_RINGBUF = 27,
    BPF_MAP_TYPE_TASK_STORAGE = 29,
};
enum {
    BPF_ANY = 0,
    BPF_NOEXIST = 1,
    BPF_F_NO_PREALLOC = 1,
    BPF_LOCAL_STORAGE_GET_F_CREATE = 1
};
enum {
    BPF_RB_AVAIL_DATA = 0,
    BPF_RB_NO_WAKEUP = 1,
    BPF_RB_FORCE_WAKEUP = 2
};
enum {
    IORING_OP_READV = 1,
    IORING_OP_READ_FIXED = 4,
    IORING_OP_READ = 22,
    IOSQE_FIXED_FILE = 1
};
enum {
    S_IFMT = 0170000,
    S_IFREG = 0100000,
    S_IFBLK = 0060000
};
enum {
    CLONE_THREAD = 0x10000,
    POSIX_FADV_WILLNEED = 3,
    SIGURG = 23
};

enum {
    PROC_MAGIC = 0x9fa0,
    SYSFS_MAGIC = 0x62656572,
    CGROUP_MAGIC = 0x27e0eb,
    CGROUP2_MAGIC = 0x63677270
};

/* Kernel macros, which BTF does not carry. They are the same from Linux 6.1 to 7.3. */
enum {
    TASK_RUNNING = 0,
    TASK_UNINTERRUPTIBLE = 2,
    PF_EXITING = 0x4,
    PF_IO_WORKER = 0x10
};
enum {
    IOCB_DIRECT = 1 << 17
};
enum {
    REQ_OP_MASK = 0xff,
    REQ_OP_READ = 0,
    SECTOR_SHIFT = 9,
    MINORBITS = 20
};

enum req_flag_bits {
    __REQ_RAHEAD
};

struct iovec {
    __u64 iov_base;
    __u64 iov_len;
};

/* What a tracepoint of the syscalls group passes. */
struct syscall_entry {
    __u64 common_fields;
    __s32 number;
    __u64 args[6];
};

#if defined(__TARGET_ARCH_x86)
enum {
    O_DIRECT = 040000
};
enum {
    NR_READ = 0,
    NR_PREAD = 17,
    NR_READV = 19,
    NR_FADVISE = 221,
    NR_EXIT_GROUP = 231,
    NR_PREADV = 295,
    NR_PREADV2 = 327,
};
struct pt_regs {
    unsigned long r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    unsigned long orig_ax, ip, cs, flags, sp, ss;
};
#define SYSCALL_ARGS(regs) (regs)->di, (regs)->si, (regs)->dx, (regs)->r10
#elif defined(__TARGET_ARCH_arm64)
enum {
    O_DIRECT = 0200000
};
enum {
    NR_READ = 63,
    NR_READV = 65,
    NR_PREAD = 67,
    NR_PREADV = 69,
    NR_EXIT_GROUP = 94,
    NR_FADVISE = 223,
    NR_PREADV2 = 286,
};
struct user_pt_regs {
    __u64 regs[31], sp, pc, pstate;
};
struct pt_regs {
    __u64 regs[31], sp, pc, pstate;
};
#define SYSCALL_ARGS(r) (r)->regs[0], (r)->regs[1], (r)->regs[2], (r)->regs[3]
#endif

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct upid {
    int nr;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct qstr {
    __u64 hash_len;
    const unsigned char *name;
};

struct dentry {
    struct dentry *d_parent;
    struct qstr d_name;
};

struct path {
    struct dentry *dentry;
};

struct super_block {
    unsigned long s_magic;
};

struct inode {
    unsigned short i_mode;
    struct super_block *i_sb;
    long long i_size;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags;
    long long f_pos;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct mm_struct {
    struct kioctx_table *ioctx_table;
};

struct rq {
    __u64 clock;
};

struct cfs_rq {
    struct rq *rq;
};

struct sched_entity {
    struct cfs_rq *cfs_rq;
};

struct sched_info {
    unsigned long pcount;
    unsigned long long run_delay;
    unsigned long long last_arrival;
    unsigned long long last_queued;
};

struct task_io_accounting {
    __u64 read_bytes;
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    int pid;
    int tgid;
    struct sched_entity se;
    struct sched_info sched_info;
    struct mm_struct *mm;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_time;
    struct files_struct *files;
    struct task_io_accounting ioac;
    struct bpf_local_storage *bpf_storage;
};

struct bpf_iter__task {
    struct bpf_iter_meta *meta;
    struct task_struct *task;
};

struct kiocb {
    long long ki_pos;
    int ki_flags;
};

/* Lies over the start of an io_kiocb that reads or writes. */
struct io_rw {
    struct kiocb kiocb;
    __u64 addr;
    __u32 len;
};

struct io_cqe {
    int fd;
};

struct io_kiocb {
    struct file *file;
    __u8 opcode;
    unsigned int flags;
    struct io_cqe cqe;
    struct io_ring_ctx *ctx;
};

struct request_queue {
    const struct blk_mq_ops *mq_ops;
};

struct gendisk {
    int major;
    int first_minor;
    struct request_queue *queue;
};

struct block_device {
    struct gendisk *bd_disk;
};

struct bvec_iter {
    __u64 bi_sector;
    unsigned int bi_size;
};

struct folio {
    unsigned long index;
};

struct bio_vec {
    struct page *bv_page;
};

struct bio {
    struct bio_vec *bi_io_vec;
    struct bio *bi_next;
    struct block_device *bi_bdev;
    unsigned int bi_opf;
    __u8 bi_status;
    struct bvec_iter bi_iter;
    void *bi_private;
};

struct request {
    unsigned int cmd_flags;
    struct bio *bio;
};

#pragma clang attribute pop
