"""Running the pgiotop that this tree builds."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..commands import Argument, LabError

PGIOTOP = Path(__file__).resolve().parents[3] / "build" / "pgiotop"

# pgiotop starts its command once every probe is live, and stops when the command ends.
_HOLD_WINDOW_OPEN = ("sh", "-c", "echo ready; exec cat")


@contextmanager
def running(*arguments: Argument, pipes: bool = False) -> Iterator["subprocess.Popen[bytes]"]:
    """Waits for pgiotop at the end, and so for it to restore the terminal."""
    pipe = subprocess.PIPE if pipes else None
    with subprocess.Popen([PGIOTOP, *arguments], stdin=pipe, stdout=pipe) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise
    if process.returncode != 0:
        raise LabError(f"pgiotop {arguments[0]} failed with status {process.returncode}")


@contextmanager
def recording(capture: Path, pid: int) -> Iterator[None]:
    """Records exactly what the process does inside the `with` block."""
    with running(
        "record", "-o", capture, "-p", str(pid), "--", *_HOLD_WINDOW_OPEN, pipes=True
    ) as process:
        if process.stdout is None or not process.stdout.readline():
            raise LabError("pgiotop record did not start")
        yield


def show_report(capture: Path) -> None:
    _show("report", "-r", capture)


def show_diff(before: Path, after: Path) -> None:
    _show("diff", before, after)


def _show(*arguments: Argument) -> None:
    print("\n$ pgiotop", *(Path(argument).name for argument in arguments), flush=True)
    with running(*arguments) as process:
        process.wait()
