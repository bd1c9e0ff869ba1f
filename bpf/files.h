/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Says which file a read is on and how large it is, from the kernel's knowledge alone. */
#pragma once

#include "send.h"

#include "file_names.h"

INLINE void scan_name(struct name_scan *scan, struct dentry *dentry)
{
    *scan = (struct name_scan){};
    bpf_probe_read_kernel_str(scan->name, NAME_BYTES, BPF_CORE_READ(dentry, d_name.name));
    bpf_loop(NAME_BYTES, scan_name_step, scan, 0);
}

/* Its directory is named after the database's OID, or is "global". */
INLINE void identify_relation(struct file_facts *facts, struct dentry *dentry)
{
    struct name_scan scan;
    scan_name(&scan, dentry);
    if (!scan.digits || (scan.stop != '\0' && scan.stop != '.' && scan.stop != '_'))
        return;
    __u32 relfilenode = scan.number;
    __u8 read_flags = scan.temporary ? READ_TEMPORARY : 0;

    scan_name(&scan, BPF_CORE_READ(dentry, d_parent));
    const __u64 global = 0x6c61626f6c67; /* "global", little-endian */
    if ((scan.digits && scan.stop == '\0') || *(__u64 *)scan.name == global) {
        facts->relation = (struct relation_id){scan.number, relfilenode};
        facts->read_flags |= read_flags;
        facts->counts = true;
    }
}

INLINE bool is_storage(__u16 mode)
{
    return (mode & S_IFMT) == S_IFREG || (mode & S_IFMT) == S_IFBLK;
}

/* Their files pass for regular ones. */
INLINE bool is_kernel_interface(__u64 magic)
{
    return magic == PROC_MAGIC || magic == SYSFS_MAGIC || magic == CGROUP_MAGIC ||
           magic == CGROUP2_MAGIC;
}

SHARED void learn_file(struct file_facts *facts, bool in_postgres)
{
    struct file *file = facts->file;
    __u16 mode = BPF_CORE_READ(file, f_inode, i_mode);
    facts->read_flags = BPF_CORE_READ(file, f_flags) & O_DIRECT ? READ_DIRECT : 0;
    facts->size_bytes = in_postgres || (mode & S_IFMT) == S_IFBLK ? ~0ULL : 0;
    facts->relation = (struct relation_id){};
    facts->counts = !in_postgres && is_storage(mode) &&
                    !is_kernel_interface(BPF_CORE_READ(file, f_inode, i_sb, s_magic));
    if (in_postgres)
        identify_relation(facts, BPF_CORE_READ(file, f_path.dentry));
}

/* NULL unless reads of this descriptor count. */
INLINE struct file_facts *counted_file(struct process *self, struct task_struct *task, __u32 fd)
{
    struct fdtable *table = task->files->fdt;
    /* Any kernel type that begins with a pointer will do to read one. */
    struct file *file =
        fd < table->max_fds ? KERNEL_READ(struct io_kiocb, table->fd + fd, file) : NULL;
    if (!file)
        return NULL;

    /* A closed file's address is soon used again; the hash of its name and directory is not. */
    struct dentry *dentry = KERNEL_READ(struct file, file, f_path.dentry);
    __u32 name_hash = KERNEL_READ(struct dentry, dentry, d_name.hash_len);
    struct file_facts *facts = &self->files[fd % FILES_CACHED];
    if (facts->file != file || facts->name_hash != name_hash) {
        facts->file = file;
        facts->name_hash = name_hash;
        learn_file(facts, self->server != NO_SERVER);
    }
    return facts->counts ? facts : NULL;
}

#define VECTORS_PER_STEP 4
#define MAX_VECTORS 1024

struct vector_sum {
    __u64 address;
    __u64 count;
    __u64 bytes;
};

static long sum_vectors_step(__u32 step, struct vector_sum *sum)
{
    struct iovec vectors[VECTORS_PER_STEP] = {};
    __u64 first = (__u64)step * VECTORS_PER_STEP;
    __u64 bytes = (sum->count - first) * sizeof(struct iovec);
    barrier_var(bytes);
    if (bytes > sizeof(vectors))
        bytes = sizeof(vectors);
    if (bpf_probe_read_user(vectors, bytes, (struct iovec *)sum->address + first) != 0) {
        sum->bytes = 0;
        return 1;
    }
    sum->bytes += vectors[0].iov_len + vectors[1].iov_len + vectors[2].iov_len + vectors[3].iov_len;
    return 0;
}

/* 0 if they cannot be read. */
SHARED __u64 sum_vectors(__u64 address, __u64 count)
{
    struct vector_sum sum = {address, count < MAX_VECTORS ? count : MAX_VECTORS, 0};
    bpf_loop((sum.count + VECTORS_PER_STEP - 1) / VECTORS_PER_STEP, sum_vectors_step, &sum, 0);
    return sum.bytes;
}

#define AT_FILE_POSITION (~0ULL)

/* Fills in where the read goes. Other programs often ask for more than a file holds. */
INLINE void place_read(struct read_record *record, struct file_facts *facts, __u64 offset,
                       __u64 bytes)
{
    struct file *file = facts->file;
    if (offset == AT_FILE_POSITION)
        offset = BPF_CORE_READ(file, f_pos);
    if (offset + bytes > facts->size_bytes) {
        facts->size_bytes = BPF_CORE_READ(file, f_inode, i_size);
        if (offset + bytes > facts->size_bytes)
            bytes = facts->size_bytes > offset ? facts->size_bytes - offset : 0;
    }
    record->head.flags |= facts->read_flags;
    record->offset = offset;
    record->bytes = bytes;
    record->file_tag = facts->name_hash;
    record->relation = facts->relation;
}
