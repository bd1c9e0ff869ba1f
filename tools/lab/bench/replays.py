"""Every command and format, on a small capture and on two large ones."""

import json
import os
import subprocess
import time
from pathlib import Path

from ..cluster import Cluster
from ..commands import Argument, LabError, run
from ..demo.pgiotop import PGIOTOP, recording
from ..workloads import stream_scan
from .workloads import ONE_BLOCK_READS

_FORMATS = {
    "top": ["text"],
    "report": ["text", "json", "csv", "html"],
    "export": ["csv", "jsonl", "openmetrics", "perfetto"],
    "diff": ["text", "json", "html"],
}


def _record(cluster: Cluster) -> dict[str, Path]:
    captures = {name: cluster.directory / name for name in ("small", "many-reads", "many-backends")}
    session = cluster.connect()
    with recording(captures["small"], session.pid):
        session.run(stream_scan("random", blocks=5000))
    with recording(captures["many-reads"], session.pid):
        for seed in range(100):
            session.run(stream_scan("random", seed=seed))
    script = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k"
    with recording(captures["many-backends"], cluster.pid):
        run(*cluster.pgbench("-C", "-c", "2", "-t", "2500", script=script))
    return captures


def _time(*arguments: Argument) -> str:
    began_s = time.monotonic()
    with subprocess.Popen([PGIOTOP, *arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise LabError(f"pgiotop {arguments[0]} failed")
    return f"{(time.monotonic() - began_s) * 1000:8.0f} ms{usage.ru_maxrss / 1024:5.0f} MiB"


def time_replays(seconds: int) -> None:
    with Cluster(settings=ONE_BLOCK_READS) as cluster:
        captures = _record(cluster)
        print("\nReplays: time and peak memory")
        for name, capture in captures.items():
            report = json.loads(run(PGIOTOP, "report", "--format=json", "-r", capture))
            print(f"  {name}: {report['total']['reads']:,} reads, {len(report['backends']):,}"
                  f" backends, {capture.stat().st_size / 1e6:.1f} MB")
        print(" " * 22 + "".join(f"{name:>20}" for name in captures))
        for command, formats in _FORMATS.items():
            for output_format in formats:
                cells = [_time(command, "--format", output_format,
                               capture if command == "diff" else "-r", capture)
                         for capture in captures.values()]
                print(f"  {command + ' ' + output_format:20}" + "".join(cells))
