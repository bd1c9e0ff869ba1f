"""Depth against fio, stalls against the scheduler's own accounts, and prefetch hits."""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from lab import BITMAP_SCAN, CPU_BOUND_SCAN, index_scan, stream_scan, throttle_reads
from observe import (csv_rows, make_cold, pgiotop, prepare, replay, reporting, running, wait_for)


@pytest.fixture(scope="module")
def data_file():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        path = Path(directory, "data")
        subprocess.run(["dd", "if=/dev/urandom", f"of={path}", "bs=1M", "count=32", "conv=fsync"],
                       check=True, capture_output=True)
        yield path


def held_fio(path, *options):
    """It keeps its PID, and starts when its input is closed."""
    return subprocess.Popen(
        ["sh", "-c", 'read -r _; exec "$@"', "sh", "fio", "--name=job", "--thread", "--rw=randread",
         "--bs=4k", "--output-format=json", f"--filename={path}", *options],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE)


@pytest.mark.parametrize("depth", [4, 32])
def test_depth_is_fios_iodepth_when_attached_in_mid_run(data_file, depth):
    fio = held_fio(data_file, "--ioengine=io_uring", "--direct=1", f"--iodepth={depth}",
                   "--time_based", "--runtime=120")
    with fio, throttle_reads(data_file, [fio.pid], iops=200):
        fio.stdin.close()
        counters = Path(f"/proc/{fio.pid}/io")
        wait_for(lambda: "io_uring" in Path(f"/proc/{fio.pid}/maps").read_text())
        before = counters.read_text().split("read_bytes:")[1]
        wait_for(lambda: int(counters.read_text().split("read_bytes:")[1].split()[0])
                 > int(before.split()[0]) + 64 * 4096)
        report = pgiotop("report", "--format=json", "-p", fio.pid, "--duration", 1.5)
        fio.terminate()

    total = json.loads(report.stdout)["total"]
    assert total["depth_avg"] == pytest.approx(depth, rel=0.05)
    assert total["depth_max"] == depth
    assert sum(bucket["ms"] for bucket in total["depth_histogram"]) == pytest.approx(
        total["active_ms"])
    assert total["blocks_hit"] is None and "not PostgreSQL" in total["unknown"]["blocks_hit"]
    assert total["device_bytes"] is None and "throttle" in total["unknown"]["device_bytes"]


@pytest.mark.parametrize("options", [
    ["--ioengine=io_uring", "--iodepth=8", "--direct=1"],
    ["--ioengine=io_uring", "--iodepth=8", "--registerfiles", "--fixedbufs"],
    ["--ioengine=psync", "--direct=1", "--numjobs=2"],
    ["--ioengine=sync"],
    ["--ioengine=pvsync2"],
], ids=" ".join)
def test_any_process_gets_the_kernels_metrics(data_file, options):
    with held_fio(data_file, "--number_ios=2000", *options) as fio:
        with reporting("-p", fio.pid) as window:
            jobs = json.loads(fio.communicate()[0])["jobs"]

    # Loading fio and its libraries takes a few reads too.
    total = window["total"]
    assert 0 <= total["reads"] - sum(job["read"]["total_ios"] for job in jobs) < 150
    assert total["read_bytes"] == pytest.approx(sum(job["read"]["io_bytes"] for job in jobs), 0.02)
    assert f"process {fio.pid} has exited" in window.remarks


READ_THEN_SPIN = """
import os, sys, threading
fd, count, threads = os.open(sys.argv[1], os.O_RDONLY), int(sys.argv[2]), int(sys.argv[3])
def read(spin):
    for _ in range(count):
        os.pread(fd, 4096, 0)
    os.write(1, b".")
    while spin:
        pass
os.pread(fd, 4096, 0)
os.write(1, b".")
os.read(0, 1)
for _ in range(threads):
    threading.Thread(target=read, args=[threads == 1]).start()
threading.Event().wait() if threads else read(True)
"""


@pytest.mark.parametrize("count, threads", [(4, 0), (1003, 1), (1003, 3)])
def test_cached_reads_count_though_the_reader_never_sleeps(data_file, count, threads):
    readers = max(threads, 1)
    with subprocess.Popen([sys.executable, "-c", READ_THEN_SPIN, data_file, str(count),
                           str(threads)], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
        try:
            reader.stdout.read(1)
            with reporting("-p", reader.pid) as window:
                reader.stdin.close()
                reader.stdout.read(readers)
                time.sleep(0.001)  # the window may end without the reads of its last 0.1 ms
        finally:
            reader.kill()
    total = window["total"]
    assert (total["reads"], total["read_bytes"]) == (count * readers, count * readers * 4096)
    assert sum(bucket["count"] for bucket in total["latency_histogram"]) == total["reads"]


def test_latency_is_what_fio_measures(data_file):
    fio = held_fio(data_file, "--ioengine=io_uring", "--direct=1", "--iodepth=32",
                   "--number_ios=600", "--lat_percentiles=1")
    with fio, throttle_reads(data_file, [fio.pid], iops=400), reporting("-p", fio.pid) as window:
        (job,) = json.loads(fio.communicate()[0])["jobs"]
    assert window["total"]["latency_p99_us"] * 1000 == pytest.approx(
        job["read"]["lat_ns"]["percentile"]["99.000000"], rel=0.05)


def test_libaio_is_unknown_and_not_zero(data_file):
    with held_fio(data_file, "--ioengine=libaio", "--direct=1", "--time_based",
                  "--runtime=120", "--rate_iops=100") as fio:
        fio.stdin.close()
        wait_for(lambda: "[aio]" in Path(f"/proc/{fio.pid}/maps").read_text())
        report = pgiotop("report", "--format=json", "-p", fio.pid, "--duration", 0.1)
        fio.terminate()
    assert "libaio" in json.loads(report.stdout)["total"]["unknown"]["reads"]


def test_prefetch_hit_ratio_tells_the_three_cases_apart(cluster):
    scans = [(prepare(cluster, BITMAP_SCAN, effective_io_concurrency=1), BITMAP_SCAN),
             (prepare(cluster, index_scan("id", 1000)), index_scan("id", 1000)),
             (cluster.connect(), CPU_BOUND_SCAN)]
    with reporting("-D", cluster.pgdata) as window:
        for session, scan in scans:
            cluster.evict()
            session.run(scan)

    starved, unannounced, healthy = (window.backend(session.pid) for session, _ in scans)
    assert starved["prefetch_hit_ratio"] < 0.1
    assert starved["depth_at_stall_avg"] == starved["depth_max"] == 1
    assert unannounced["prefetch_hit_ratio"] == 0
    assert healthy["prefetch_hit_ratio"] > 0.95


def scheduler_ms(pid):
    """(on the CPU, waiting for one)"""
    return [int(field) / 1e6 for field in Path(f"/proc/{pid}/schedstat").read_text().split()[:2]]


@pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
def test_stall_time_is_the_time_that_a_throttled_scan_sleeps(clusters, method):
    cluster = clusters(io_method=method, debug_io_direct="data")
    scan = stream_scan("random", blocks=1500)
    session = prepare(cluster, scan)
    cluster.evict()
    with cluster.throttle(iops=1500), reporting("-p", session.pid) as window:
        before = sum(scheduler_ms(session.pid))
        plan = session.explain(scan)
        awake_ms = sum(scheduler_ms(session.pid)) - before

    row = window.backend(session.pid)
    assert row["stall_ms"] == pytest.approx(plan["Execution Time"] - awake_ms, rel=0.1)
    assert row["active_ms"] == pytest.approx(plan["Execution Time"], rel=0.1)
    assert row["stalls"] <= row["reads"]
    # The throttle makes few stalls, so those of the stream's shallow start weigh in.
    least, most = (1, 1) if method == "sync" else (6, 17)
    assert least <= row["depth_at_stall_avg"] <= most


@pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
def test_a_wait_for_another_backends_read_is_a_stall(clusters, method):
    cluster = clusters(io_method=method, debug_io_direct="data")
    scan = stream_scan("random", blocks=400)
    leader, follower = prepare(cluster, scan), prepare(cluster, scan, effective_io_concurrency=0)
    cluster.evict()
    with cluster.throttle(iops=400), reporting("-D", cluster.pgdata) as window:
        leader.start(scan)
        follower.run(scan)
        leader.wait()

    rows = [window.backend(session.pid) for session in (leader, follower)]
    assert sum(row["blocks_read"] for row in rows) == 400
    assert sum(row["time_budget"]["foreign_stall_ms"] for row in rows) > 0
    for row in rows:
        budget = row["time_budget"]
        awake_ms = row["submit_ms"] + budget["cpu_ms"] + budget["run_queue_ms"]
        assert row["stall_ms"] + awake_ms == pytest.approx(row["active_ms"], 0.05)


@pytest.mark.parametrize("build", ["15", pytest.param("17", marks=pytest.mark.slow), "18"])
def test_fadvise_shows_as_prefetch_hits(clusters, build):
    settings = {"io_method": "sync", "debug_io_direct": ""} if build == "18" else {}
    cluster = clusters(build, **settings)
    ratios = []
    for concurrency in (0, 32):
        make_cold(cluster)
        session = cluster.connect(effective_io_concurrency=concurrency)
        with reporting("-p", session.pid) as window:
            session.run(BITMAP_SCAN)
        ratios.append(window["total"]["prefetch_hit_ratio"])
    assert ratios[0] == 0 and ratios[1] > 0.6


def test_a_yielding_scan_looks_different_and_its_series_sums_to_its_report(cluster, tmp_path):
    empty_share, spread = [], []
    for batch_blocks in (0, 7):
        scan = stream_scan("random", blocks=1500, batch_blocks=batch_blocks, cpu_us=100)
        session = prepare(cluster, scan)
        cluster.evict()
        capture = tmp_path / "capture"
        with cluster.throttle(iops=2000), running(
                "export", "-p", session.pid, "-i", "0.01", "--save", capture) as window:
            session.run(scan)

        rows, total = csv_rows(window.output), replay(capture)["total"]
        for name in ("reads", "read_bytes", "blocks_read", "stalls", "stall_ms", "active_ms"):
            assert sum(float(row[name]) for row in rows) == pytest.approx(total[name], rel=1e-4)
        assert total["reads"] > 1400 and len(rows) > 10
        empty_share.append(sum(bucket["ms"] for bucket in total["depth_histogram"]
                               if bucket["low"] <= 7) / total["active_ms"])
        spread.append(statistics.quantiles([float(row["depth_avg"]) for row in rows], n=4)[2])

    assert empty_share[0] < 0.7 and empty_share[1] == pytest.approx(1)
    assert spread[0] > 10 and spread[1] <= 7
