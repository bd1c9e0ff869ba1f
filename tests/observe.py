"""Runs build/pgiotop the way the tests need it."""

import csv
import io
import json
import os
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PGIOTOP = os.environ.get("PGIOTOP", str(Path(__file__).resolve().parents[1] / "build" / "pgiotop"))

# pgiotop starts its command once every probe is live, and stops when the command ends.
HOLD_OPEN = ["--", "sh", "-c", "echo ready; exec cat"]


def pgiotop(*arguments, status=0, prefix=(), **options):
    """Runs to the end, checks the exit status and returns the CompletedProcess."""
    result = subprocess.run(
        [*prefix, PGIOTOP, *map(str, arguments)],
        capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == status, result.stderr
    return result


def replay(capture, *arguments):
    """The JSON report of a capture."""
    return json.loads(pgiotop("report", "--format", "json", "-r", capture, *arguments).stdout)


def csv_rows(text):
    return list(csv.DictReader(io.StringIO(text)))


class Window:
    """`process` while it is open; `output` and `remarks` afterwards."""

    def __getitem__(self, key):
        """A part of the JSON report."""
        if not hasattr(self, "report"):
            self.report = json.loads(self.output)
        return self.report[key]

    def backend(self, pid):
        (row,) = [row for row in self["backends"] if row["pid"] == pid]
        return row

    def statement(self, fragment):
        (row,) = [row for row in self["statements"] if fragment in row["query"]]
        return row


@contextmanager
def running(*arguments, prefix=(), status=0):
    """pgiotop observes exactly the `with` block."""
    window = Window()
    with tempfile.TemporaryDirectory() as directory:
        output, remarks = Path(directory, "output"), Path(directory, "remarks")
        destination = [] if "-o" in arguments else ["-o", output]
        command = [*prefix, PGIOTOP, *map(str, [*arguments, *destination]), *HOLD_OPEN]
        with remarks.open("w") as stderr, subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=stderr) as process:
            window.process = process
            assert process.stdout.readline() == b"ready\n", remarks.read_text()
            yield window
        window.remarks = remarks.read_text()
        assert process.returncode == status, window.remarks
        window.output = output.read_text() if destination else None


def reporting(*arguments, **options):
    """The window's JSON report is then window["total"], window.backend(pid) and so on."""
    return running("report", "--format", "json", *arguments, **options)
