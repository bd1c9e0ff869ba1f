"""How long the console takes to answer a key, while it has all that it can do."""

import itertools
import os
import pty
import select
import signal
import statistics
import subprocess
import time

from ..commands import LabError
from ..demo.pgiotop import PGIOTOP

_PATIENCE_S = 30
_PAUSE_S = 0.037  # out of step with the console's own timers

# Each key, and words that are drawn only in answer to it.
_ANSWERS = [
    (b"?", b"Show or leave"), (b"?", b"TREND"),
    (b" ", b"PAUSED"), (b" ", b"LIVE"),
    (b"\r", b"Figures"), (b"\b", b"TREND"),
]


def _read_until(terminal: int, words: bytes) -> None:
    shown = b""
    while words not in shown:
        if not select.select([terminal], [], [], _PATIENCE_S)[0]:
            raise LabError(f"the console never showed {words.decode()!r}")
        shown += os.read(terminal, 1 << 16)


def _read_for(terminal: int, seconds: float) -> None:
    until_s = time.monotonic() + seconds
    while select.select([terminal], [], [], max(0, until_s - time.monotonic()))[0]:
        os.read(terminal, 1 << 16)


def time_keys(pid: int, seconds: float) -> str:
    """From writing a key to a 200x80 console that watches `pid` to reading its answer."""
    ours, theirs = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "LINES": "80", "COLUMNS": "200"}
    delays_ms = []
    with subprocess.Popen([PGIOTOP, "-p", str(pid)], stdin=theirs, stdout=theirs, stderr=theirs,
                          env=environment) as process:
        try:
            _read_until(ours, b"Depth over time")
            until_s = time.monotonic() + seconds
            for key, words in itertools.cycle(_ANSWERS):
                _read_for(ours, _PAUSE_S)
                if (began_s := time.monotonic()) > until_s:
                    break
                os.write(ours, key)
                _read_until(ours, words)
                delays_ms.append((time.monotonic() - began_s) * 1000)
        finally:
            process.send_signal(signal.SIGINT)
            while process.poll() is None:
                _read_for(ours, _PAUSE_S)
    os.close(ours)
    os.close(theirs)
    return (f"median {statistics.median(delays_ms):.1f} ms, slowest {max(delays_ms):.1f} ms"
            f" of {len(delays_ms)}")
