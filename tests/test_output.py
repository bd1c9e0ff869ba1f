"""What each format holds, on captures whose figures are known."""

import json
import os
import pty
import re
import resource
import stat
import subprocess
from collections import Counter
from itertools import accumulate

import pytest

from captures import GAP_NOT_POSTGRES, NO_SERVER, Capture
from example_captures import HOSTILE, INERT, mixed, one_scan, scan
from lab import BITMAP_SCAN
from observe import PGIOTOP, csv_rows, pgiotop, replay, running

GAP_READ_PROBES = 1 << 2
COUNTS = ("reads read_bytes async_reads sync_reads blocks_read blocks_hit active_ms device_reads"
          " device_bytes stalls stall_ms submit_ms worker_queue_ms").split()
FORMATS = [["top", "-b"]] + [
    [command, "--format", *format.split()]
    for command, formats in {
        "export": ["csv", "jsonl", "perfetto", "openmetrics"],
        "report": ["text", "json", "html", "csv", "csv --by statement", "csv --by relation"],
    }.items() for format in formats]
every_format = pytest.mark.parametrize("arguments", FORMATS, ids=" ".join)


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    return mixed(tmp_path_factory.mktemp("output") / "mixed.pgio")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return mixed(tmp_path_factory.mktemp("output") / "hostile.pgio", HOSTILE)


def written(capture, command, format, *arguments):
    return pgiotop(command, "--format", format, "-r", capture, *arguments).stdout


def queries_in_csv(capture):
    table = written(capture, "report", "csv", "--by", "statement")
    return [row["query"] for row in csv_rows(table)]


def samples(exposition):
    return {name: float(value) for name, value in (
        line.rsplit(" ", 1) for line in exposition.splitlines() if not line.startswith("#"))}


def test_json_report_holds_the_known_figures(capture):
    report = replay(capture)
    total = report["total"]
    assert (report["schema"], report["lost_events"], report["window_ms"]) == (1, 0, 2500)
    assert (total["reads"], total["sync_reads"], total["blocks_hit"]) == (1000, 300, 900)
    assert [(row["pid"], row["reads"]) for row in report["backends"]] == [
        (201, 700), (202, 300), (203, 0)]
    assert [row["name"] for row in report["relations"]] == ["public.orders", None]
    assert [row["calls"] for row in report["statements"]] == [1, 1]
    assert all(row["findings"] for row in report["statements"])
    assert report["devices"][0]["device_reads"] == 1000
    assert report["servers"][0].items() >= {
        "pid": 100, "version": "18.6", "io_method": "io_uring", "pin_limit": 753}.items()

    assert sum(bucket["ms"] for bucket in total["depth_histogram"]) == pytest.approx(2900)
    assert sum(total["time_budget"].values()) == pytest.approx(2900)
    assert sum(bucket["count"] for bucket in total["stall_histogram"]) == total["stalls"]
    assert {"low": 256, "high": 512, "count": 300} in total["latency_histogram"]


def test_every_null_figure_has_a_reason(capture):
    report = replay(capture)
    keys = {"leader_pid", "name", "database"}
    for row in [report["total"], *report["backends"], *report["statements"], *report["relations"]]:
        assert {name for name in row if row[name] is None} - keys == set(row["unknown"])
        assert all(row["unknown"].values())
    assert report["relations"][0]["depth_histogram"] is None


def test_unknown_is_never_zero(tmp_path):
    blind = one_scan(tmp_path / "blind.pgio", gaps=GAP_READ_PROBES)
    assert replay(blind)["total"]["reads"] is None
    assert {row["reads"] for row in csv_rows(written(blind, "export", "csv"))} == {""}
    assert json.loads(written(blind, "export", "jsonl").splitlines()[0])["reads"] is None
    assert "pgiotop_reads_total{" not in written(blind, "export", "openmetrics")
    text = written(blind, "report", "text")
    assert re.search(r"^reads +- ", text, re.MULTILINE) and "could not be attached" in " ".join(
        text.split())
    depths = pgiotop("report", "--format", "csv", "--by", "depth", "-r", blind)
    assert depths.stdout == "low,high,ms\n" and "unknown" in depths.stderr


def test_lost_events_show_in_every_format(tmp_path):
    lossy = one_scan(tmp_path / "lossy.pgio", lost=42)
    report = replay(lossy)
    assert report["lost_events"] == 42 and report["backends"][0]["partial"]
    assert csv_rows(written(lossy, "export", "csv"))[0]["partial"] == "1"
    assert '"partial":true' in written(lossy, "export", "jsonl")
    assert "events lost" in written(lossy, "export", "perfetto")
    assert samples(written(lossy, "export", "openmetrics"))["pgiotop_lost_events_total"] == 42
    assert "42 events lost" in pgiotop("-b", "-r", lossy).stdout
    for format in "text", "html":
        assert "Lost events: 42" in written(lossy, "report", format)


@pytest.mark.parametrize("interval", [0.1, 1])
def test_series_sum_to_the_report(capture, interval):
    rows = csv_rows(written(capture, "export", "csv", "-i", interval))
    lines = [json.loads(line)
             for line in written(capture, "export", "jsonl", "-i", interval).splitlines()]
    assert list(rows[0])[:4] == ["time", "interval_ms", "pid", "backend_type"]
    assert [list(line) for line in lines] == [list(row) for row in rows]
    assert rows[0]["time"] == f"2026-01-01T00:00:0{interval:.3f}Z"
    assert {line["pid"] for line in lines} == {201, 202}

    total = replay(capture)["total"]
    for name in COUNTS:
        assert sum(float(row[name]) for row in rows) == pytest.approx(total[name], rel=1e-12)
        assert sum(line[name] for line in lines) == pytest.approx(total[name], rel=1e-12)


def test_live_series_sums_to_the_servers_own_count(cluster):
    with cluster.connect() as session:
        cluster.evict("t")
        session.io()
        before = session.io()
        with running("export", "-p", session.pid, "-i", 0.01) as window:
            session.run(BITMAP_SCAN)
        reads = (session.io() - before).reads
    assert sum(int(row["reads"]) for row in csv_rows(window.output)) == reads > 0


@pytest.mark.parametrize("by", ["backend", "statement", "relation", "depth", "stall", "latency"])
def test_csv_tables_equal_the_json_report(capture, by):
    report = replay(capture)
    expected = report.get(by + "s") or report["total"][by + "_histogram"]
    rows = csv_rows(written(capture, "report", "csv", "--by", by))
    assert len(rows) == len(expected)
    for row, values in zip(rows, expected):
        for name, cell in row.items():
            value = values[name]
            assert (cell if isinstance(value, str) else float(cell) if cell else None) == value


def test_plain_lines_are_timestamped(capture):
    header, *lines = pgiotop("-b", "-r", capture).stdout.splitlines()
    assert header.split()[:3] == ["TIME", "PID", "READS"]
    assert [line.split()[:3] for line in lines[:3]] == [
        ["2026-01-01T00:00:01.000Z", pid, reads]
        for pid, reads in [("201", "511"), ("202", "68"), ("all", "579")]]


def test_text_report_has_its_parts_in_ascii(capture):
    text = written(capture, "report", "text")
    assert text.isascii()
    assert re.findall(r"^(.*)\n-+$", text, re.MULTILINE) == [
        "Findings", "Totals", "Time", "Backends", "Statements", "Relations", "Columns",
        "Unknown, shown as -"]
    for finding in replay(capture)["findings"]:
        for words in finding["summary"], finding["evidence"], finding["advice"]:
            assert "".join(words.split()) in "".join(text.split())


def test_a_sessions_own_setting_is_told_from_the_servers(capture, tmp_path):
    tuned = one_scan(tmp_path / "tuned.pgio", depth=4)
    text = " ".join(written(tuned, "report", "text").split())
    assert "io_method=io_uring debug_io_direct=data effective_io_concurrency=16" in text
    assert "shared_buffers=1.0GB" in text and "io_workers=" not in text
    assert "with effective_io_concurrency=4, set for its session" in text
    assert "for its session" not in written(capture, "report", "text")
    assert [row["settings"]["effective_io_concurrency"]
            for path in (tuned, capture) for row in replay(path)["backends"]] == [4, 16, 16, None]


def test_text_fits_72_columns(capture, hostile, tmp_path):
    unbroken = mixed(tmp_path / "unbroken.pgio", "漢".encode() * 80)
    texts = [written(path, "report", "text") for path in (capture, hostile, unbroken)]
    texts += [pgiotop("diff", capture, path).stdout for path in (hostile, unbroken)]
    for line in "".join(texts).splitlines():
        assert len(line.encode()) <= 72 and line == line.rstrip()


def test_perfetto_has_every_read_and_stall(capture):
    events = json.loads(written(capture, "export", "perfetto"))
    for backend in replay(capture)["backends"][:2]:
        own = [event for event in events if event["pid"] == backend["pid"]]
        phases = Counter(event["ph"] for event in own)
        assert phases["b"] == phases["e"] == backend["reads"]
        assert phases["X"] == backend["stalls"]
        assert {"name": "client backend"} in [event.get("args") for event in own]

        depths = [(event["ts"], event["args"]["reads"]) for event in own if event["ph"] == "C"]
        area_us = sum((b[0] - a[0]) * a[1] for a, b in zip(depths, depths[1:]))
        assert depths[-1][1] == 0
        assert area_us / 1000 / backend["active_ms"] == pytest.approx(backend["depth_avg"], 1e-4)
        steps = sorted((event["ts"], 1 if event["ph"] == "b" else -1)
                       for event in own if event["ph"] in "be")
        assert max(accumulate(step for _, step in steps)) == backend["depth_max"]


def test_openmetrics_equal_the_report(capture, tmp_path):
    exposition = written(capture, "export", "openmetrics")
    values, total = samples(exposition), replay(capture)["total"]
    labels = '{data_directory="/srv/pg",backend_type="client backend"'
    assert values[f"pgiotop_reads_total{labels}}}"] == 1000
    assert values[f"pgiotop_stall_seconds_total{labels}}}"] == pytest.approx(
        total["stall_ms"] / 1000)
    assert values[f'pgiotop_latency_seconds_bucket{labels},le="0.001024"}}'] == 300
    assert values[f"pgiotop_latency_seconds_count{labels}}}"] == 1000
    assert "SELECT" not in exposition and exposition.endswith("# EOF\n")

    file = tmp_path / "pgiotop.prom"
    pgiotop("export", "--format", "openmetrics", "-r", capture, "-o", file, umask=0o077)
    assert file.read_text() == exposition and stat.S_IMODE(file.stat().st_mode) == 0o644
    assert os.listdir(tmp_path) == [file.name]


def crowd(path, servers, backends):
    capture = Capture()
    for index in range(servers):
        capture.server(index, pid=100 + index, directory=f"/srv/{index}" + "<" * 240)
    for number in range(backends):
        backend = capture.backend(
            1000 + number, server=number % servers,
            backend_type=["client backend", "autovacuum worker", "startup"][number // servers % 3])
        backend.statement(0.01, f"SELECT {number} " + '"' * 2000, until=0.9)
        scan(backend, 0.02 + number / 2000, 30, 4, relfilenode=20000 + number)
    other = capture.backend(99, server=NO_SERVER, gaps=GAP_NOT_POSTGRES)
    scan(other, 0.5, 10, 1)
    return capture.write(path, 1, tick=0.5)


def test_page_and_labels_stay_bounded(tmp_path):
    crowded = crowd(tmp_path / "crowd.pgio", servers=64, backends=400)
    assert len(written(crowded, "report", "html").encode()) < 500_000
    assert len(pgiotop("diff", crowded, crowded, "--format", "html").stdout.encode()) < 500_000
    reads = [value for name, value in samples(written(crowded, "export", "openmetrics")).items()
             if name.startswith("pgiotop_reads_total")]
    assert len(reads) == 129 and sum(reads) == 400 * 30 + 10


@every_format
def test_an_empty_window_is_written_too(tmp_path, arguments):
    empty = Capture().write(tmp_path / "empty.pgio", 0.1)
    output = pgiotop(*arguments, "-r", empty).stdout
    assert not re.search(r"\b(nan|inf)\b", output)
    assert output or "jsonl" in arguments


@every_format
def test_hostile_text_sends_no_control_characters(hostile, arguments):
    output = subprocess.run([PGIOTOP, *arguments, "-r", hostile], capture_output=True, check=True)
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", output.stdout.decode("utf-8"))


def test_hostile_text_stays_one_inert_value(hostile):
    report = replay(hostile)
    assert INERT in [row["query"] for row in report["statements"]]
    assert report["relations"][0]["name"] == INERT
    assert report["servers"][0]["data_directory"] == INERT
    assert "'" + INERT in queries_in_csv(hostile)
    assert csv_rows(written(hostile, "report", "csv", "--by", "relation"))[0]["name"] == "'" + INERT
    for page in written(hostile, "report", "html"), pgiotop(
            "diff", hostile, hostile, "--format", "html").stdout:
        assert "alert(1)" in page and "<script" not in page and "<img" not in page


@pytest.mark.parametrize("text", ["+1", "-1", "@SUM(A1)", "  =1", "\t=1", "\r\n=1"])
def test_no_cell_starts_a_formula(tmp_path, text):
    path = mixed(tmp_path / "formula.pgio", text.encode())
    assert sorted(query[0] for query in queries_in_csv(path)) == ["'", "S"]


@every_format
def test_a_closed_pipe_ends_the_run_quietly(capture, arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer) as pipe:
        result = subprocess.run(
            [PGIOTOP, *arguments, "-r", capture], stdout=pipe, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (0, b"")


@every_format
def test_a_full_disk_is_a_failure_that_leaves_whole_rows(capture, tmp_path, arguments):
    whole = pgiotop(*arguments, "-r", capture, "-i", 0.1).stdout
    limit = len(whole) * 2 // 3
    file = tmp_path / "output"
    result = pgiotop(*arguments, "-r", capture, "-i", 0.1, "-o", file, status=1,
                     preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)))
    assert result.stderr.count("cannot write") == 1
    kept = file.read_text() if file.exists() else ""
    assert whole.startswith(kept)
    if "perfetto" in arguments:
        assert len(json.loads(kept + "]")) > 1
    else:
        assert kept[-1:] in "\n"


def test_a_failed_start_keeps_the_old_output(tmp_path):
    file = tmp_path / "report.txt"
    file.write_text("precious")
    pgiotop("report", "-r", tmp_path / "missing.pgio", "-o", file, status=1)
    assert file.read_text() == "precious"


def test_record_sums_up_on_stderr_and_can_write_to_stdout(capture, tmp_path):
    result = subprocess.run([PGIOTOP, "record", "-r", capture, "-o", "-"], capture_output=True)
    assert result.returncode == 0 and b"1.0k reads" in result.stderr
    copy = tmp_path / "copy.pgio"
    copy.write_bytes(result.stdout)
    assert replay(copy) == replay(capture)


def test_a_long_replay_shows_progress_only_on_a_terminal(tmp_path):
    long = one_scan(tmp_path / "long.pgio", reads=3000, depth=1)

    def remarks_of_slow_replay(reader, writer):
        """Output that nobody reads for a while makes the replay a long one."""
        command = [PGIOTOP, "export", "--format", "perfetto", "-r", long]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=writer) as process:
            process.stdout.read(600_000)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.6)
            process.stdout.read()
        os.write(writer, b".")
        os.close(writer)
        with open(reader, "rb", buffering=0) as file:
            remarks = b""
            while not remarks.endswith(b"."):
                remarks += file.read(4096)
            return remarks

    assert re.fullmatch(rb"(pgiotop: replaying +\d+%\r)+ +\r\.",
                        remarks_of_slow_replay(*pty.openpty()))
    assert remarks_of_slow_replay(*os.pipe()) == b"."
