"""Runs build/pgiotop the way the tests need it."""

import csv
import io
import json
import os
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from lab import ReadCounts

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
        Path(directory).chmod(0o777)
        window.remarks_so_far = remarks.read_text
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


def wait_for(condition, seconds=60):
    """Returns the condition's first true value. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.01)
    return value


def make_cold(cluster, relation="t"):
    cluster.evict(relation)
    cluster.drop_os_cache(relation)


def blocks_of(explained):
    """(hit, read) in shared buffers, planning included."""
    return tuple(explained["Plan"][key] + explained.get("Planning", {}).get(key, 0)
                 for key in ("Shared Hit Blocks", "Shared Read Blocks"))


def reads_of(row):
    return ReadCounts(row["reads"], row["read_bytes"])


def prepare(cluster, workload, **settings):
    """A session that has run the workload once, so that its catalog caches are full."""
    session = cluster.connect(**settings)
    session.explain(workload)
    if cluster.build.major >= 18:
        session.io()
    return session
