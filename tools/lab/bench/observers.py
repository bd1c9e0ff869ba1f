"""The observers. Each is a context manager that yields its PID once its probes are live."""

import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..commands import Argument, LabError
from ..demo.pgiotop import PGIOTOP

_PEER_SCRIPT = Path(__file__).with_name("peer.bt")

# bpftrace needs tracefs in its usual place, which the host may not have.
_WITH_TRACEFS = ("unshare", "--mount", "sh", "-c",
                 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"', "sh")

_SETTLE_S = 0.25
_PATIENCE_S = 30


@dataclass(frozen=True)
class Target:
    pid: int
    postmaster_pid: int | None = None


Observer = Callable[[Target], AbstractContextManager[int | None]]


def descriptor_details(pid: int) -> list[str]:
    details = []
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            details.append(path.read_text())
        except FileNotFoundError:
            pass
    return details


def _wait_until_attached(process: "subprocess.Popen[bytes]") -> None:
    """No two tools say alike that they are ready, but each stops opening descriptors and rests."""
    count = 0
    for _ in range(int(_PATIENCE_S / _SETTLE_S)):
        time.sleep(_SETTLE_S)
        if process.poll() is not None:
            raise LabError(f"{process.args!r} ended with status {process.returncode}")
        details = descriptor_details(process.pid)
        rests = "State:\tS" in Path(f"/proc/{process.pid}/status").read_text()
        if len(details) == count and rests and any("prog_id" in text for text in details):
            return
        count = len(details)
    raise LabError(f"{process.args!r} had attached nothing after {_PATIENCE_S} s")


def _end(process: "subprocess.Popen[bytes]") -> None:
    """Again and again, since a peer may miss a signal that comes between two of its waits."""
    while process.poll() is None:
        process.send_signal(signal.SIGINT)
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)


@contextmanager
def _observing(*command: Argument) -> Iterator[int]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            _wait_until_attached(process)
            yield process.pid
        finally:
            _end(process)


@contextmanager
def nothing(target: Target) -> Iterator[None]:
    """Pauses as the others do while they start."""
    time.sleep(_SETTLE_S)
    yield None


def pgiotop(*options: str) -> Observer:
    return lambda target: _observing(PGIOTOP, "top", "-p", str(target.pid), *options)


def _bpftrace(target: Target) -> AbstractContextManager[int]:
    return _observing(*_WITH_TRACEFS, "bpftrace", _PEER_SCRIPT, str(target.pid))


def _uringscope(target: Target) -> AbstractContextManager[int]:
    return _observing(*_WITH_TRACEFS, "uringscope", "-p", str(target.pid))


def _pg_wait_tracer(target: Target) -> AbstractContextManager[int]:
    return _observing("pg_wait_tracer", "--mode", "full", "--pid", str(target.postmaster_pid))


_PEERS: dict[str, Observer] = {
    "bpftrace": _bpftrace, "uringscope": _uringscope, "pg_wait_tracer": _pg_wait_tracer,
}


def peers_on_path(names: Sequence[str]) -> dict[str, Observer]:
    return {name: _PEERS[name] for name in names if shutil.which(name)}
