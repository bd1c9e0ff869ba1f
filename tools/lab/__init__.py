"""Throwaway PostgreSQL servers and disks for the tests, the demo and the benchmark. Needs root.

    builds      which PostgreSQL: Debian's, a patched one, or the one PG_CONFIG names
    debian      private Debian roots, which hold those builds
    cache       where roots and templates are kept between runs
    server      one postmaster process
    template    the data directory that every cluster starts as
    cluster     a running copy of the template, and the state of its caches
    session     one backend
    workloads   the standard scans of table t
    extension   the read stream driver in tools/extension
    pool        clusters kept running between tests
    throttle    a slow disk
    loop        a disk that nothing else uses
    guest       another kernel, under QEMU
    bare        a bare Debian system to install things in
"""

from .builds import BUILD_NAMES, Build, get_build
from .cluster import Cluster
from .commands import LabError
from .loop import DiskCounters, LoopDisk
from .pool import ClusterPool
from .server import Setting
from .session import ReadCounts, Session
from .template import TABLE_BLOCKS
from .throttle import throttle_reads
from .workloads import BITMAP_SCAN, CPU_BOUND_SCAN, SEQ_SCAN, Workload, index_scan, stream_scan

__all__ = [
    "BITMAP_SCAN",
    "BUILD_NAMES",
    "Build",
    "CPU_BOUND_SCAN",
    "Cluster",
    "ClusterPool",
    "DiskCounters",
    "LabError",
    "LoopDisk",
    "ReadCounts",
    "SEQ_SCAN",
    "Session",
    "Setting",
    "TABLE_BLOCKS",
    "Workload",
    "get_build",
    "index_scan",
    "stream_scan",
    "throttle_reads",
]
