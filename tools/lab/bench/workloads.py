"""The workloads. Each yields what to watch, and a function that times one short run."""

import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ..cleanup import CleanupStack
from ..cluster import Cluster
from ..commands import run
from ..server import Setting
from ..template import TABLE_BLOCKS
from ..workloads import BITMAP_SCAN, SEQ_SCAN, Workload, index_scan, stream_scan
from .observers import Target

# Every block misses shared buffers, and the page cache has them all.
FROM_PAGE_CACHE: dict[str, Setting] = {"debug_io_direct": "", "shared_buffers": "16MB"}

# Up to a concurrency of 4 the backend copies inline, and so the time is all its own.
ONE_BLOCK_READS: dict[str, Setting] = {
    **FROM_PAGE_CACHE, "io_combine_limit": 1, "effective_io_concurrency": 4,
}

_NESTED_LOOP = Workload(
    "SELECT count(b.pad) FROM generate_series(1, 3) round, t a JOIN t b ON b.rnd = a.id",
    {"enable_hashjoin": "off", "enable_mergejoin": "off", "enable_memoize": "off",
     "enable_material": "off", "join_collapse_limit": "1"},
)

_PGBENCH_SCALE = "10"


@dataclass(frozen=True)
class Running:
    target: Target
    time_one_ns: Callable[[], float]  # of one unit, in one short run


@dataclass(frozen=True)
class Case:
    title: str
    unit: str
    start: Callable[[], AbstractContextManager[Running]]
    peers: tuple[str, ...] = ()
    also_deep: bool = False


@contextmanager
def _query(
    settings: Mapping[str, Setting], workload: Workload, units: int, cold: bool = False
) -> Iterator[Running]:
    with Cluster(settings=settings) as cluster:
        session = cluster.connect()
        cluster.warm_up(session, workload)

        def time_one_ns() -> float:
            if cold:
                cluster.evict()
            began_ns = time.perf_counter_ns()
            session.run(workload.sql)
            return (time.perf_counter_ns() - began_ns) / units

        yield Running(Target(session.pid, cluster.pid), time_one_ns)


@contextmanager
def cached_file() -> Iterator[Path]:
    with CleanupStack() as cleanup:
        path = cleanup.make_directory() / "data"
        run("dd", "if=/dev/urandom", f"of={path}", "bs=1M", "count=16", "conv=fsync")
        yield path


@contextmanager
def endless_fio(path: Path, *options: str) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(
        ["fio", "--name=job", "--thread", f"--filename={path}", "--ioengine=io_uring", "--bs=4k",
         "--rw=randread", "--invalidate=0", "--norandommap", "--time_based", "--runtime=1d",
         "--output-format=json", *options], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL,
    ) as fio:
        try:
            yield fio
        finally:
            fio.terminate()


def fastest_fio(path: Path) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    return endless_fio(path, f"--numjobs={os.cpu_count()}", "--bs=512", "--iodepth=32",
                       "--iodepth_batch=32", "--gtod_reduce=1")


@contextmanager
def _fio() -> Iterator[Running]:
    """fio keeps running, since the observers need its PID, and reports how far it has got."""
    with cached_file() as path, endless_fio(path, "--status-interval=100ms") as fio:
        def next_status() -> tuple[int, int]:
            lines = []
            while fio.stdout and (line := fio.stdout.readline()) not in (b"}\n", b""):
                lines.append(line)
            status = json.loads(b"".join(lines) + b"}")
            return status["timestamp_ms"], status["jobs"][0]["read"]["total_ios"]

        def time_one_ns() -> float:
            now_ms = time.time() * 1000
            while (first := next_status())[0] < now_ms - 50:
                pass
            next_status()
            last = next_status()
            return (last[0] - first[0]) * 1e6 / (last[1] - first[1])

        yield Running(Target(fio.pid), time_one_ns)


@contextmanager
def _pgbench(settings: Mapping[str, Setting], protocol: str = "prepared") -> Iterator[Running]:
    with Cluster(settings=settings) as cluster:
        def pgbench(*arguments: str) -> str:
            return run(*cluster.build.argv(cluster.directory, "pgbench", *arguments,
                                           cluster.conninfo))

        pgbench("--initialize", "--quiet", "--scale", _PGBENCH_SCALE)
        with cluster.connect() as session:
            session.run("CHECKPOINT")
            for relation in ("pgbench_accounts", "pgbench_accounts_pkey"):
                session.run(f"SELECT pg_prewarm('{relation}')")

        def time_one_ns() -> float:
            report = pgbench("-S", "-n", "-M", protocol, "-c", "4", "-j", "2", "-t", "4000")
            return 1e9 / float(re.findall(r"tps = ([\d.]+)", report)[0])

        yield Running(Target(cluster.pid, cluster.pid), time_one_ns)


@contextmanager
def _neighbour(operation: str, scope: str) -> Iterator[Running]:
    with Cluster() as cluster:
        program = cluster.directory / "neighbour"
        run("gcc", "-O2", "-D_GNU_SOURCE", "-o", program, Path(__file__).with_name("neighbour.c"))
        session = cluster.connect()
        yield Running(Target(cluster.pid if scope == "cluster" else session.pid, cluster.pid),
                      lambda: float(run("taskset", "--cpu-list", "0", program, operation)))


def _cold_scans() -> dict[str, Case]:
    scans = {"seq": (SEQ_SCAN, TABLE_BLOCKS), "bitmap": (BITMAP_SCAN, TABLE_BLOCKS * 3 // 10)}
    return {
        f"cold-{name}-{method}": Case(
            f"Cold {name} scan, direct I/O, {method}, -p", "block",
            partial(_query, {"io_method": method}, scan, blocks, cold=True),
            ("bpftrace", "uringscope") if method == "io_uring" else ())
        for name, (scan, blocks) in scans.items() for method in ("io_uring", "worker", "sync")
    }


CASES: dict[str, Case] = {
    "postgres-cached": Case(
        "PostgreSQL, io_uring, one-block reads from the page cache, -p", "read",
        partial(_query, ONE_BLOCK_READS, stream_scan("ascending"), TABLE_BLOCKS),
        ("bpftrace", "uringscope", "pg_wait_tracer")),
    "fio-cached": Case("fio, io_uring, cached 4 kB reads", "read", _fio,
                       ("bpftrace", "uringscope")),
    **_cold_scans(),
    "index-cached": Case(
        "Index scan from the page cache, -p", "read",
        partial(_query, FROM_PAGE_CACHE, index_scan("rnd"), TABLE_BLOCKS)),
    "nested-loop": Case(
        "A fully cached nested loop, -p", "row",
        partial(_query, {}, _NESTED_LOOP, 3 * TABLE_BLOCKS), also_deep=True),
    "pgbench-cached": Case(
        "pgbench -S -M prepared, whole cluster, cached", "transaction",
        partial(_pgbench, {"io_method": "worker", "debug_io_direct": ""}), ("pg_wait_tracer",)),
    "pgbench-uncached": Case(
        "pgbench -S -M prepared, whole cluster, 16 MB of buffers over the page cache",
        "transaction", partial(_pgbench, {"io_method": "worker", **FROM_PAGE_CACHE}),
        ("pg_wait_tracer",)),
    "pgbench-direct": Case(
        "pgbench -S -M prepared, whole cluster, 16 MB of buffers and direct I/O", "transaction",
        partial(_pgbench, {"io_method": "worker", "shared_buffers": "16MB"})),
    "pgbench-simple": Case(
        "pgbench -S -M simple, whole cluster, cached", "transaction",
        partial(_pgbench, {"io_method": "worker", "debug_io_direct": ""}, "simple")),
    **{f"unwatched-{operation}-{scope}": Case(
        f"A process beside a watched {scope}, io_uring", unit,
        partial(_neighbour, operation, scope))
       for scope in ("cluster", "backend")
       for operation, unit in (("call", "system call"), ("read", "read call"),
                               ("switch", "context switch"))},
}
