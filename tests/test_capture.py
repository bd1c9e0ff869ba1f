"""Captures: the same answer as live, damage, limits, and files from earlier releases."""

import json
import signal
import struct
import subprocess
from pathlib import Path

import pytest

import captures
from captures import Capture
from lab import BITMAP_SCAN, index_scan
from observe import csv_rows, pgiotop, prepare, replay, reporting, running, wait_for

SAMPLES = Path(__file__).with_name("samples")


@pytest.mark.parametrize("method", ["io_uring", "worker"])
def test_a_replay_gives_the_same_json_as_the_live_window(clusters, tmp_path, method):
    cluster = clusters(io_method=method, debug_io_direct="data")
    session = prepare(cluster, BITMAP_SCAN)
    cluster.evict()
    capture = tmp_path / "capture"
    with reporting("-D", cluster.pgdata, "--names", "--deep", "--save", capture) as window:
        session.run(index_scan("rnd", 1000))
        session.run(BITMAP_SCAN)

    assert window["total"]["reads"] > 9000
    assert capture.stat().st_mode & 0o777 == 0o600
    assert replay(capture) == replay(capture, "-i", "0.01") == window.report
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with capture.open("rb") as piped:
        result = pgiotop("report", "--format=json", "-r", "-", prefix=nobody, stdin=piped)
    assert result.stdout == window.output
    assert [row["pid"] for row in replay(capture, "-p", session.pid)["backends"]] == [session.pid]


@pytest.mark.parametrize("method", ["io_uring", "worker"])
def test_a_capture_takes_at_most_16_bytes_a_read(clusters, tmp_path, method):
    cluster = clusters(io_method=method, debug_io_direct="data")
    session = prepare(cluster, BITMAP_SCAN)
    cluster.evict()
    capture = tmp_path / "capture"
    with running("record", "-o", capture, "-p", session.pid):
        session.run(BITMAP_SCAN)
    assert capture.stat().st_size <= 16 * replay(capture)["total"]["reads"]


def test_a_recording_that_was_killed_opens(cluster, tmp_path):
    session = prepare(cluster, BITMAP_SCAN)
    cluster.evict()
    capture = tmp_path / "capture"
    with running("record", "-o", capture, "-p", session.pid, status=-signal.SIGKILL) as window:
        session.run(BITMAP_SCAN)
        wait_for(lambda: capture.stat().st_size and replay(capture)["total"]["reads"] == 9000)
        window.process.kill()
    result = pgiotop("report", "--format=json", "-r", capture)
    assert "was not finished" in result.stderr
    assert json.loads(result.stdout)["total"]["reads"] == 9000


@pytest.fixture(scope="module")
def several_frames(tmp_path_factory):
    capture = Capture()
    capture.server()
    backend = capture.backend(11)
    backend.statement(0, "SELECT ?")
    for number in range(25000):
        backend.read(number / 10000, (number + 2) / 10000, number)
    return capture.write(tmp_path_factory.mktemp("captures") / "whole", duration=3).read_bytes()


def test_damage_costs_only_what_follows_it(several_frames, tmp_path):
    damaged = bytearray(several_frames)
    damaged[-100] ^= 1
    (tmp_path / "damaged").write_bytes(damaged)
    (tmp_path / "cut").write_bytes(several_frames[:-100])

    cut = pgiotop("report", "--format=json", "-r", tmp_path / "cut")
    broken = pgiotop("report", "--format=json", "-r", tmp_path / "damaged", status=1)
    assert "damaged" in broken.stderr and "not finished" in cut.stderr
    assert broken.stdout == cut.stdout
    assert 15000 < json.loads(cut.stdout)["total"]["reads"] < 25000


@pytest.mark.parametrize("content, cause", [
    (b"", "not a capture"),
    (captures.HEADER, "cut short"),
    (captures.HEADER[:16] + struct.pack("<II", 99, 0), "upgrade"),
    (captures.HEADER + b"garbage" * 10, "damaged"),
], ids=["empty", "header only", "newer", "garbage"])
def test_what_cannot_be_read_is_refused(tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert cause in pgiotop("report", "-r", tmp_path / "file", status=1).stderr


def test_an_oversized_frame_is_refused(tmp_path):
    (tmp_path / "bomb").write_bytes(captures.HEADER + captures.frame(bytes(64 << 20)))
    assert "damaged" in pgiotop("report", "-r", tmp_path / "bomb", status=1).stderr


def test_records_and_fields_from_a_later_release_are_skipped(tmp_path):
    capture = Capture()
    capture.server()
    capture.backend(11).read(0.1, 0.2, 0)
    capture.add(200, 0.1, "QQ", 1, 2, pid=11)
    capture.add(captures.LOSS, 0.3, "QQ", 5, 12345)
    report = replay(capture.write(tmp_path / "capture", duration=1))
    assert (report["total"]["reads"], report["lost_events"]) == (1, 5)


@pytest.mark.parametrize("count", [25000, pytest.param(190000, marks=pytest.mark.slow)])
def test_past_the_limits_the_rest_is_folded_into_one_row(tmp_path, count):
    capture = Capture()
    capture.server()
    for number in range(count):
        at = number / 5000
        backend = capture.backend(1000 + number, at)
        backend.statement(at, f"SELECT c{number}")
        backend.read(at, at + 0.0001, 0, relfilenode=20000 + number)
        backend.exit(at + 0.0001)
    path = capture.write(tmp_path / "capture", duration=count // 5000 + 1, tick=1)

    for table, limit in (("backend", 20000), ("statement", 10000), ("relation", 20000)):
        text = pgiotop("report", "-r", path, "--by", table,
                       prefix=["prlimit", f"--data={256 << 20}"]).stdout
        rows = csv_rows(text)
        assert f"(other {table}s)" in text and len(rows) <= limit + 1
        assert sum(int(row["reads"]) for row in rows) == count


def test_the_sample_of_each_released_format_still_gives_its_figures():
    paths = sorted(SAMPLES.glob("format-*.pgio"))
    assert paths
    for path in paths:
        subprocess.run(["zstd", "--test", "--quiet", path], check=True)
        expected, report = json.loads(path.with_suffix(".json").read_text()), replay(path)
        assert {name: report["total"][name] for name in expected["total"]} == expected["total"]
        assert [row["query"] for row in report["statements"]] == expected["statements"]
        assert [row["name"] for row in report["relations"]] == expected["relations"]
