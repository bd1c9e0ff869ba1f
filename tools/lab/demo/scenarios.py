"""Three puzzles from the development of index prefetching, each recorded and then explained."""

from collections.abc import Callable
from pathlib import Path

from ..builds import Build
from ..cluster import Cluster
from ..commands import run
from ..template import TABLE_BLOCKS
from ..workloads import Workload, stream_scan
from .narration import figure, say, show_overview, show_table
from .pgiotop import recording, report_of, show_diff, show_report

_RANGE_QUERY = "SELECT * FROM t WHERE id >= :k ORDER BY id LIMIT 10"
_RANGE_SCRIPT = f"\\set k random(0, {TABLE_BLOCKS - 10})\n{_RANGE_QUERY};"

# The heap blocks that one index page covered at fill factors 90, 50 and 25.
_YIELD_BATCH_BLOCKS = (7, 12, 25)
_YIELD_CPU_US = 20


def show_prefetch(build: Build, captures: Path) -> None:
    """does effective_io_concurrency do anything for ORDER BY ... LIMIT?"""
    say(f"""Is anything prefetched? pgbench -M prepared runs "{_RANGE_QUERY}" 1000 times from cold,
        at effective_io_concurrency 0, 10 and 100.""")
    with Cluster(build) as cluster:
        recorded = [_record_range_queries(cluster, reads, captures) for reads in (0, 10, 100)]
    show_overview(recorded)
    show_report(recorded[-1])


def show_yield(build: Build, captures: Path) -> None:
    """a read stream that stops looking ahead at every batch boundary"""
    say(f"""The yield regression. A read stream goes through {TABLE_BLOCKS} blocks in heap order,
        with {_YIELD_CPU_US} us of work on each. It then does the same, but stops looking ahead
        after every 7, 12 or 25 blocks until it has used them all.""")
    captures_by_batch = {
        batch: captures / (f"yield-{batch}.pgio" if batch else "no-yield.pgio")
        for batch in (0, *_YIELD_BATCH_BLOCKS)
    }
    with Cluster(build) as cluster:
        for batch, capture in captures_by_batch.items():
            scan = stream_scan("ascending", batch_blocks=batch, cpu_us=_YIELD_CPU_US)
            _record_scan(cluster, scan, capture)
    show_overview(list(captures_by_batch.values()))
    show_diff(captures_by_batch[0], captures_by_batch[7])


def show_descending(build: Build, captures: Path) -> None:
    """descending against random order, under io_uring and under worker"""
    say(f"""Is descending slower than random? A read stream goes through {TABLE_BLOCKS} blocks with
        direct I/O, and after each one returns to one of the previous eight.""")
    if not build.has_io_uring:
        say("This build of PostgreSQL has no io_uring, so only worker is shown.")
    explained_ms: dict[Path, float] = {}
    for io_method in ("io_uring", "worker") if build.has_io_uring else ("worker",):
        with Cluster(build, {"io_method": io_method}) as cluster:
            for order in ("random", "descending"):
                capture = captures / f"{io_method}-{order}.pgio"
                explained_ms[capture] = _record_scan(
                    cluster, stream_scan(order, revisits=1), capture
                )

    recorded = list(explained_ms)
    show_overview(recorded)
    say("EXPLAIN's I/O time, the waiting that it leaves out, and what reached the device:")
    show_table(["EXPLAIN", "LEFT OUT", "REQUESTS", "MERGES", "DEPTH"], {
        capture: [f"{time_ms:.0f}ms", *_beneath_explain(capture)]
        for capture, time_ms in explained_ms.items()
    })
    for random, descending in zip(recorded[::2], recorded[1::2]):
        show_diff(random, descending)


def _beneath_explain(capture: Path) -> list[str]:
    total = report_of(capture)["total"]
    return [
        figure(total, "hidden_from_explain_ms", "{:.0f}ms"),
        figure(total, "device_reads", "{}"),
        figure(total, "device_merges", "{}"),
        figure(total, "device_depth_avg", "{:.1f}"),
    ]


def _record_range_queries(cluster: Cluster, concurrency: int, captures: Path) -> Path:
    capture = captures / f"concurrency-{concurrency}.pgio"
    with cluster.connect() as session:
        session.run(f"ALTER DATABASE postgres SET effective_io_concurrency = {concurrency}")
    pgbench = cluster.pgbench("-M", "prepared", "-t", "1000", "--random-seed=1",
                              script=_RANGE_SCRIPT)
    run(*pgbench)  # Whichever setting came first would otherwise pay for cold caches.
    cluster.evict()
    with recording(capture, cluster.pid):
        run(*pgbench)
    return capture


def _record_scan(cluster: Cluster, scan: Workload, capture: Path) -> float:
    """Returns the I/O time that EXPLAIN shows, in milliseconds."""
    with cluster.connect() as session:
        cluster.warm_up(session, scan)
        cluster.evict()
        with recording(capture, session.pid):
            return float(session.explain(scan)["Plan"]["Shared I/O Read Time"])


SCENARIOS: dict[str, Callable[[Build, Path], None]] = {
    "prefetch": show_prefetch,
    "yield": show_yield,
    "descending": show_descending,
}
