"""Debian's kernels under QEMU, each with a real PostgreSQL 18.

    kernels   which kernel, on which architecture
    disks     the root, the data directory and the initial RAM disk
    init      the guest's first process
    machine   a running guest: its shell, and a connection to its server
    cross     pgiotop for another architecture
"""

from .cross import cross_build, sysroot_for
from .disks import GUEST_TABLE_BLOCKS
from .kernels import AMD64, ARM64, Kernel
from .machine import Guest

__all__ = ["AMD64", "ARM64", "GUEST_TABLE_BLOCKS", "Guest", "Kernel", "cross_build", "sysroot_for"]
