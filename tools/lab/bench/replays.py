"""Every command and format on captures of each shape, and how replay scales with length."""

import subprocess
import time
from pathlib import Path

from ..cleanup import CleanupStack
from ..cluster import Cluster
from ..commands import Argument, run
from ..demo.pgiotop import PGIOTOP, recording, report_of
from ..template import TABLE_BLOCKS
from ..workloads import stream_scan
from .workloads import ONE_BLOCK_READS, cached_file, fastest_fio

_FORMATS = {
    "top": ["text"],
    "report": ["text", "json", "csv", "html"],
    "export": ["csv", "jsonl", "openmetrics", "perfetto"],
    "diff": ["text", "json", "html"],
}


def _record_scans(cluster: Cluster, capture: Path, scans: int, blocks: int = TABLE_BLOCKS) -> Path:
    with cluster.connect() as session, recording(capture, session.pid):
        for seed in range(scans):
            session.run(stream_scan("random", blocks=blocks, seed=seed))
    return capture


def _record(directory: Path) -> list[Path]:
    script = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k"
    with Cluster(settings=ONE_BLOCK_READS) as cluster:
        captures = [_record_scans(cluster, directory / "small", 1, blocks=5000),
                    _record_scans(cluster, directory / "cached", 100),
                    directory / "connections"]
        with recording(captures[-1], cluster.pid):
            run(*cluster.pgbench("-C", "-c", "2", "-t", "2500", script=script))
    for io_method in ("io_uring", "worker"):
        with Cluster(settings={"io_method": io_method, "shared_buffers": "16MB"}) as cluster:
            captures.append(_record_scans(cluster, directory / f"direct-{io_method}", 30))
    return captures


def _time(*arguments: Argument) -> str:
    """Through time(1), since a child's peak memory would start from that of this process."""
    began_s = time.monotonic()
    timed = subprocess.run(["time", "--format=%M", PGIOTOP, *arguments], check=True, text=True,
                           stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    peak_mib = int(timed.stderr.splitlines()[-1]) / 1024
    return f"{(time.monotonic() - began_s) * 1000:7.0f} ms{peak_mib:4.0f} MiB"


def _describe(capture: Path) -> str:
    report = report_of(capture)
    reads = report["total"]["reads"]
    return (f"{reads:,} reads by {len(report['backends']):,},"
            f" {capture.stat().st_size / reads:.1f} bytes a read")


def time_replays(seconds: int) -> None:
    with CleanupStack() as cleanup:
        captures = _record(cleanup.make_directory())
        print("\nReplays: time and peak memory")
        for capture in captures:
            print(f"  {capture.name}: {_describe(capture)}")
        print(" " * 22 + "".join(f"{capture.name:>18}" for capture in captures))
        for command, formats in _FORMATS.items():
            for output_format in formats:
                cells = [_time(command, "--format", output_format,
                               capture if command == "diff" else "-r", capture)
                         for capture in captures]
                print(f"  {command + ' ' + output_format:20}" + "".join(cells))


def time_long_replays(seconds: int) -> None:
    print("\nA report on about 1, 10 and 100 million of fio's cached reads")
    with cached_file() as path:
        capture, seconds_a_million = path.with_name("capture"), 2.0
        for millions in (1, 10, 100):
            with fastest_fio(path) as fio:
                run(PGIOTOP, "record", "-p", str(fio.pid), "-o", capture,
                    "--duration", f"{millions * seconds_a_million:.1f}")
            report = report_of(capture)
            seconds_a_million = report["window_ms"] * 1000 / report["total"]["reads"]
            print(f"  {_describe(capture):50}{_time('report', '-r', capture)}")
