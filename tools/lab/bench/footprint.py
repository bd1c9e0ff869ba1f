"""pgiotop's own CPU, memory, losses and delays, live and on captures."""

import os
import pty
import re
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..cleanup import CleanupStack
from ..cluster import Cluster
from ..commands import Argument
from ..demo.pgiotop import PGIOTOP, report_of
from ..server import Setting
from .keys import time_keys
from .overhead import cpu_ns
from .replays import time_long_replays, time_replays
from .workloads import FROM_PAGE_CACHE, cached_file, endless_fio, fastest_fio

_COMMANDS: dict[str, tuple[str, ...]] = {
    "console": ("top",),
    "export": ("export", "-o", "/dev/null"),
    "export -i 0.01": ("export", "-i", "0.01", "-o", "/dev/null"),
    "record": ("record", "-o", "/dev/null"),
}


def _resident_mib(pid: int) -> float:
    return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def _discard(descriptor: int) -> None:
    with suppress(OSError):
        while os.read(descriptor, 1 << 16):
            pass


@contextmanager
def _on_a_terminal(*arguments: Argument) -> Iterator[int]:
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "LINES": "50", "COLUMNS": "160"}
    with subprocess.Popen([PGIOTOP, *arguments], stdin=theirs, stdout=theirs, stderr=theirs,
                          env=environment) as process:
        os.close(theirs)
        reader = threading.Thread(target=_discard, args=[ours])
        reader.start()
        try:
            time.sleep(1.5)
            yield process.pid
        finally:
            process.send_signal(signal.SIGINT)
    reader.join()
    os.close(ours)


def _follow(pid: int, seconds: float) -> tuple[float, list[float]]:
    """Its share of a core, and its resident memory after each fifth of the time."""
    before_ns, began_ns = cpu_ns(pid), time.monotonic_ns()
    resident_mib = []
    for _ in range(5):
        time.sleep(seconds / 5)
        resident_mib.append(_resident_mib(pid))
    return (cpu_ns(pid) - before_ns) / (time.monotonic_ns() - began_ns), resident_mib


def steady_load(seconds: int) -> None:
    print("\npgiotop itself at 100,000 cached reads a second")
    with cached_file() as path, endless_fio(path, "--rate_iops=100000") as fio:
        for name, command in _COMMANDS.items():
            # Only the console is followed for long: the others share all that could grow.
            own_seconds = seconds if name == "console" else min(seconds, 10)
            with _on_a_terminal(*command, "-p", str(fio.pid)) as pid:
                share, resident_mib = _follow(pid, own_seconds)
            print(f"  {name:16}{share:6.1%} of a core; resident MiB over time:",
                  *(f"{mib:.1f}" for mib in resident_mib))


def highest_rate(seconds: int) -> None:
    print("\nThe highest read rate: fio on every CPU")
    with cached_file() as path, fastest_fio(path) as fio:
        capture = path.with_name("capture")
        for name, command in _COMMANDS.items():
            # A capture is the one place where every command leaves its count of lost events.
            saving = ("-o", capture) if name == "record" else ("--save", capture)
            with _on_a_terminal(*command, *saving, "-p", str(fio.pid)) as pid:
                share, _ = _follow(pid, min(seconds, 5))
            report = report_of(capture)
            rate = report["total"]["reads"] / report["window_ms"] * 1000
            print(f"  {name:16}{rate:10,.0f} reads/s,"
                  f" {report['lost_events']} events lost, {share:.0%} of a core")
        print(f"  {'keys':16}{time_keys(fio.pid, min(seconds, 10))}")


def start_up(seconds: int) -> None:
    print("\nFrom start to the first figures (-i 0.01), and from there to the exit")
    for build, description in (("18", "stripped"), ("18-patched", "with DWARF")):
        with Cluster(build, {"io_method": "worker"}) as cluster:
            for target, pid in (("backend", cluster.connect().pid), ("cluster", cluster.pid)):
                starts_s, exits_s = [], []
                for _ in range(7):
                    began_s = time.monotonic()
                    command = [str(PGIOTOP), "-p", str(pid), "-i", "0.01", "-n", "1"]
                    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                        assert process.stdout
                        process.stdout.readline()
                        starts_s.append(time.monotonic() - began_s)
                        process.communicate()
                    exits_s.append(time.monotonic() - began_s - starts_s[-1])
                print(f"  {description:12}{target:9}{statistics.median(starts_s) * 1000:5.0f} ms,"
                      f" then {statistics.median(exits_s) * 1000:.0f} ms")


def thousand_backends(seconds: int) -> None:
    print("\n1,000 backends, each reading in every interval: CPU time for one refresh")
    script = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k\n\\sleep 500 ms"
    settings: dict[str, Setting] = {**FROM_PAGE_CACHE, "max_connections": 1100,
                                    "io_method": "worker", "shared_buffers": "32MB"}
    with Cluster(settings=settings) as cluster, CleanupStack() as cleanup:
        load = cluster.pgbench("-c", "1000", "-M", "prepared", "-T", "3600", script=script)
        pgbench = subprocess.Popen(["prlimit", "--nofile=4096", *load], stdout=subprocess.DEVNULL)
        cleanup.callback(pgbench.wait)
        cleanup.callback(pgbench.kill)
        while len(cluster.pids()) < 1000 and pgbench.poll() is None:
            time.sleep(0.5)
        for name in ("console", "export"):
            with _on_a_terminal(*_COMMANDS[name], "-p", str(cluster.pid)) as pid:
                share, resident_mib = _follow(pid, min(seconds, 10))
            print(f"  {name:16}{share * 1000:6.1f} ms, with that second's events;"
                  f" {resident_mib[-1]:.1f} MiB resident")
        print(f"  {'keys':16}{time_keys(cluster.pid, min(seconds, 10))}")


MEASUREMENTS: dict[str, Callable[[int], None]] = {
    "steady-load": steady_load,
    "highest-rate": highest_rate,
    "start-up": start_up,
    "thousand-backends": thousand_backends,
    "replays": time_replays,
    "long-replays": time_long_replays,
}
