"""Running the pgiotop that this tree builds."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from ..commands import Argument, LabError, run

PGIOTOP = Path(__file__).resolve().parents[3] / "build" / "pgiotop"

# pgiotop starts its command once every probe is live, and stops when the command ends.
_HOLD_WINDOW_OPEN = ("sh", "-c", "echo ready; exec cat")


@contextmanager
def running(*arguments: Argument, **options: Any) -> Iterator["Popen[str]"]:
    """Waits for pgiotop at the end, and so for it to restore the terminal."""
    with Popen([PGIOTOP, *arguments], text=True, **options) as process:
        try:
            yield process
        except BaseException:
            process.terminate()
            raise
        _, remarks = process.communicate()
    if process.returncode != 0:
        raise LabError(remarks or f"pgiotop {arguments[0]} ended with status {process.returncode}")


@contextmanager
def recording(capture: Path, pid: int) -> Iterator[None]:
    """Records exactly what the process does inside the `with` block."""
    with running("record", "-o", capture, "-p", str(pid), "--", *_HOLD_WINDOW_OPEN,
                 stdin=PIPE, stdout=PIPE, stderr=PIPE) as process:
        # If pgiotop fails instead, running() says why.
        if process.stdout:
            process.stdout.readline()
        yield


def report_of(capture: Path) -> Any:
    return json.loads(run(PGIOTOP, "report", "--format", "json", "-r", capture))


def show_report(capture: Path) -> None:
    _show(capture.parent, "report", "-r", capture.name)


def show_diff(before: Path, after: Path) -> None:
    _show(before.parent, "diff", before.name, after.name)


def _show(directory: Path, *arguments: str) -> None:
    print("$ pgiotop", *arguments, flush=True)
    print(run("env", f"--chdir={directory}", PGIOTOP, *arguments), end="\n\n", flush=True)
