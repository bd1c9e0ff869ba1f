"""Three puzzles from the development of index prefetching, each recorded and then explained."""

import time
from collections.abc import Callable
from pathlib import Path

from ..builds import Build
from ..cluster import Cluster
from ..commands import run
from ..template import TABLE_BLOCKS
from ..workloads import Workload, stream_scan
from .pgiotop import recording, show_diff, show_report

_RANGE_QUERY = f"""\\set k random(0, {TABLE_BLOCKS - 10})
SELECT * FROM t WHERE id >= :k ORDER BY id LIMIT 10;"""

# The heap blocks that one index page covered at fill factors 90, 50 and 25.
_YIELD_BATCH_BLOCKS = (7, 12, 25)


def show_prefetch(build: Build, captures: Path) -> None:
    """does effective_io_concurrency do anything for ORDER BY ... LIMIT?"""
    with Cluster(build) as cluster:
        unset, _, highest = (
            _record_range_queries(cluster, concurrency, captures) for concurrency in (0, 10, 100)
        )
    show_report(highest)
    show_diff(unset, highest)


def show_yield(build: Build, captures: Path) -> None:
    """a read stream that stops looking ahead at every batch boundary"""
    with Cluster(build) as cluster:
        healthy, *yielding = (
            _record_scan(
                cluster,
                stream_scan("random", batch_blocks=batch_blocks, cpu_us=20),
                captures / (f"yield-{batch_blocks}.cap" if batch_blocks else "no-yield.cap"),
            )
            for batch_blocks in (0, *_YIELD_BATCH_BLOCKS)
        )
    for capture in yielding:
        show_report(capture)
    show_diff(healthy, yielding[0])


def show_descending(build: Build, captures: Path) -> None:
    """descending against random order, under io_uring and under worker"""
    for io_method in ("io_uring", "worker") if build.has_io_uring else ("worker",):
        with Cluster(build, {"io_method": io_method}) as cluster:
            random, descending = (
                _record_scan(
                    cluster, stream_scan(order, revisits=1), captures / f"{io_method}-{order}.cap"
                )
                for order in ("random", "descending")
            )
        show_report(descending)
        show_diff(random, descending)


def _record_range_queries(cluster: Cluster, concurrency: int, captures: Path) -> Path:
    capture = captures / f"concurrency-{concurrency}.cap"
    with cluster.connect() as session:
        session.run(f"ALTER DATABASE postgres SET effective_io_concurrency = {concurrency}")
    pgbench = cluster.pgbench("-M", "prepared", "-t", "1000", "--random-seed=1",
                              script=_RANGE_QUERY)
    run(*pgbench)  # Whichever setting came first would otherwise pay for cold caches.
    cluster.evict()
    with recording(capture, cluster.pid):
        throughput = run(*pgbench).splitlines()[-1]
    print(f"{capture.name}: {throughput}", flush=True)
    return capture


def _record_scan(cluster: Cluster, scan: Workload, capture: Path) -> Path:
    with cluster.connect() as session:
        cluster.warm_up(session, scan)
        cluster.evict()
        with recording(capture, session.pid):
            start_s = time.monotonic()
            session.run(scan)
            elapsed_ms = (time.monotonic() - start_s) * 1000
    print(f"{capture.name}: {elapsed_ms:.0f} ms for {scan.sql}", flush=True)
    return capture


SCENARIOS: dict[str, Callable[[Build, Path], None]] = {
    "prefetch": show_prefetch,
    "yield": show_yield,
    "descending": show_descending,
}
