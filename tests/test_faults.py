"""What goes wrong around pgiotop must cost neither the server nor the truth."""

import json
import os
import re
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from lab import Cluster, stream_scan
from observe import (PGIOTOP, blocks_of, csv_rows, pgiotop, prepare, reads_of, replay, reporting,
                     running, wait_for)

POINT_QUERY = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k"


def link_ids(pid):
    infos = " ".join(path.read_text() for path in Path(f"/proc/{pid}/fdinfo").iterdir())
    return set(map(int, re.findall(r"link_id:\s*(\d+)", infos)))


def live_link_ids():
    listing = subprocess.run(["bpftool", "-j", "link"], capture_output=True, check=True).stdout
    return {link["id"] for link in json.loads(listing)}


def code_of(pid):
    """The server's machine code as it is in memory, where a forgotten breakpoint would show."""
    line = next(line for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
                if "r-xp" in line and line.endswith("bin/postgres"))
    start, end = (int(address, 16) for address in line.split()[0].split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        return os.pread(memory.fileno(), end - start, start)


@pytest.mark.parametrize("rounds", [4, pytest.param(200, marks=pytest.mark.slow)])
def test_kill_9_leaves_nothing_attached_and_fails_no_transaction(rounds, tmp_path):
    # A build that no other test is watching, since uprobes belong to the binary.
    with Cluster("18", {"io_method": "worker", "shared_buffers": "16MB"}) as cluster:
        session = cluster.connect()
        untouched = code_of(session.pid)
        script = POINT_QUERY + ";\nSELECT count(pad) FROM t WHERE rnd BETWEEN :k AND :k + 40"
        load = cluster.pgbench("-c", "2", "-t", "200", script=script)
        # Into a file, since a pipe would fill and so stop the load.
        repeat = 'while [ ! -e "$0/enough" ]; do "$@" >>"$0/results" || exit; done'
        with subprocess.Popen(["sh", "-c", repeat, tmp_path, *load]) as loop, \
                ExitStack() as afterwards:
            afterwards.callback((tmp_path / "enough").touch)
            for number in range(rounds):
                targets = [["-D", cluster.pgdata], ["-p", session.pid]][number // 2 % 2]
                with running("export", *targets, *["--deep"] * (number % 2),
                             status=-signal.SIGKILL) as window:
                    links = link_ids(window.process.pid)
                    time.sleep(0.05)
                    window.process.kill()
                assert links
                wait_for(lambda: not links & live_link_ids())
        assert loop.returncode == 0
        results = (tmp_path / "results").read_text()
        assert set(re.findall(r"failed transactions: (\d+)", results)) == {"0"}
        wait_for(lambda: code_of(session.pid) == untouched)


@pytest.mark.parametrize("stopped_s", [0, pytest.param(10, marks=pytest.mark.slow)])
def test_an_overrun_is_counted_and_the_totals_stay_exact(clusters, tmp_path, stopped_s):
    cluster = clusters(debug_io_direct="", shared_buffers="16MB", io_combine_limit=1)
    flood = ("SELECT sum(stream_scan('t', 'random', seed => seed))"
             " FROM generate_series(1, 8) seed")
    session = prepare(cluster, stream_scan("random"), effective_io_concurrency=4)
    session.explain(flood.replace("1, 8", "1, 1"))
    leaver = cluster.connect()
    before, capture = [session.io(), leaver.io()], tmp_path / "capture"
    with running("record", "-o", capture, "-p", f"{session.pid},{leaver.pid}") as window:
        window.process.send_signal(signal.SIGSTOP)
        plan = session.explain(flood)
        leaver.run(stream_scan("random", blocks=5000))
        left_with = leaver.io()
        leaver.close()
        wait_for(lambda: leaver.pid not in cluster.pids())
        time.sleep(stopped_s)
        window.process.send_signal(signal.SIGCONT)
        wait_for(lambda: "has exited" in window.remarks_so_far())
        size = capture.stat().st_size
        wait_for(lambda: capture.stat().st_size > size)
        later = session.explain(stream_scan("descending", blocks=5000))

    report = replay(capture)
    rows = {row["pid"]: row for row in report["backends"]}
    assert report["lost_events"] > 10000 and rows[session.pid]["partial"]
    assert reads_of(rows[session.pid]) == session.io() - before[0]
    assert reads_of(rows[leaver.pid]) == left_with - before[1]
    assert [rows[session.pid]["blocks_hit"], rows[session.pid]["blocks_read"]] == [
        first + second for first, second in zip(blocks_of(plan), blocks_of(later))]
    assert [finding["id"] for finding in report["findings"]] == ["insufficient-data"]
    series = csv_rows(pgiotop("export", "-r", capture, "-i", "0.01").stdout)
    assert sum(float(row["active_ms"]) for row in series) <= 1.5 * report["window_ms"]
    recovered = [row for row in series if int(row["reads"])][-1]
    assert recovered["partial"] == "0" and 1 <= int(recovered["depth_max"]) <= 4


def test_when_the_backend_exits_pgiotop_says_so_and_finishes(cluster, tmp_path):
    session = cluster.connect()
    output = tmp_path / "series.csv"
    command = [PGIOTOP, "export", "-p", str(session.pid), "-i", "0.05", "-o", output]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: output.exists() and session.run("SELECT 1")
                 and csv_rows(output.read_text()))
        session.close()
        assert f"backend {session.pid} has exited" in process.stderr.read()
    assert process.returncode == 0


@pytest.fixture
def sleeper():
    with subprocess.Popen(["sleep", "600"]) as process:
        yield process.pid
        process.kill()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_finishes_the_output(sleeper, number):
    with reporting("-p", sleeper) as window:
        window.process.send_signal(number)
        window.process.wait()
    assert window["total"]["active_ms"] > 0


def test_a_closed_pipe_ends_it_quietly(sleeper):
    command = [PGIOTOP, "export", "-p", str(sleeper), "-i", "10ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""
    assert process.returncode == 0


@pytest.mark.parametrize("command", ["export", "record"])
def test_a_full_disk_leaves_a_valid_file(sleeper, tmp_path, command):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=4k", "full", tmp_path], check=True)
    try:
        output = tmp_path / "output"
        result = pgiotop(command, "-p", sleeper, "-i", "0.01", "-o", output, status=1)
        assert result.stderr.count("No space left") == 1
        if command == "record":
            assert replay(output)["window_ms"] > 0
        else:
            assert output.read_text().endswith("\n")
            assert all(None not in row.values() for row in csv_rows(output.read_text()))
    finally:
        subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.parametrize("command", ["top", "export", "report", "record"])
def test_a_failed_start_leaves_files_as_they_were(sleeper, tmp_path, command):
    precious, absent = tmp_path / "precious", tmp_path / "absent"
    precious.write_text("keep me")
    pgiotop(command, "-p", 4194304, "-o", precious, status=1)
    pgiotop(command, "-p", sleeper, "-o", precious, "--", "no-such-program", status=1)
    pgiotop(command, "-p", 4194304, "-o", absent, status=1)
    assert precious.read_text() == "keep me" and not absent.exists()


def test_a_planted_link_is_not_followed(sleeper, tmp_path):
    victim = tmp_path / "victim"
    victim.write_text("keep me")
    for name, target in (("file", victim), ("folder", tmp_path), ("own", tmp_path)):
        (tmp_path / name).symlink_to(target)
        if name != "own":
            os.lchown(tmp_path / name, 65534, 65534)

    for path in ("file", "folder/victim"):
        result = pgiotop("report", "-p", sleeper, "-o", tmp_path / path, status=1)
        assert "symbolic link" in result.stderr
    assert victim.read_text() == "keep me"
    pgiotop("report", "-p", sleeper, "--duration", "10ms", "-o", tmp_path / "own" / "report")
    assert (tmp_path / "report").stat().st_size > 0


def test_under_sudo_files_and_the_command_belong_to_the_user(sleeper, tmp_path):
    tmp_path.chmod(0o777)
    (tmp_path / "roots").write_text("keep me")
    options = {"env": {**os.environ, "SUDO_UID": "65534", "SUDO_GID": "65534"}, "cwd": tmp_path}
    result = pgiotop("record", "-p", sleeper, "-o", "capture", "--", "id", "-u", **options)
    status = (tmp_path / "capture").stat()
    assert (result.stdout, status.st_uid, status.st_mode & 0o777) == ("65534\n", 65534, 0o600)
    result = pgiotop("report", "-p", sleeper, "-o", "roots", status=1, **options)
    assert "Permission denied" in result.stderr
