"""Mixed load, briefly and for half an hour under ASan and UBSan: no leak, and no drift."""

import subprocess
import time
from pathlib import Path

import psycopg2
import pytest

import observe
from lab import BITMAP_SCAN, SEQ_SCAN, Cluster, index_scan, stream_scan
from observe import csv_rows, replay, reporting, running, wait_for

POINT_QUERY = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k"
SANITIZERS = "-O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all"


def use_sanitized_build(monkeypatch):
    source = Path(__file__).resolve().parents[1]
    subprocess.run(["make", "-s", "BUILD=build/sanitized", f"CFLAGS={SANITIZERS}"], cwd=source,
                   check=True)
    monkeypatch.setattr(observe, "PGIOTOP", str(source / "build/sanitized/pgiotop"))


def server_reads(session):
    wait_for(lambda: session.value(
        "SELECT count(*) = 1 FROM pg_stat_activity"
        " WHERE backend_type IN ('client backend', 'parallel worker')"))
    session.io()
    return [int(count) for count in session.run(
        "SELECT sum(reads), sum(read_bytes) FROM pg_stat_io"
        " WHERE object IN ('relation', 'temp relation')")[0]]


def mixed_round(cluster, number):
    with cluster.connect() as session:
        session.run(index_scan("rnd", 500))
        session.run(stream_scan("random", blocks=2000, seed=number))
        session.run(f"SELECT count(*) AS column_{number} FROM t WHERE id < {number}")
        session.run("CREATE TEMPORARY TABLE copy WITH (fillfactor = 10) AS TABLE t LIMIT 1500")
        session.run("SELECT count(*) FROM copy")
        session.start(BITMAP_SCAN)
        time.sleep(0.02)
        session.cancel()
        with pytest.raises(psycopg2.DataError):
            session.run("SELECT sum(1 / (id - 300)) FROM t")
    with cluster.connect(max_parallel_workers_per_gather=2, parallel_setup_cost=0) as session:
        session.run(SEQ_SCAN if number % 5 else "ANALYZE t")


@pytest.mark.parametrize("seconds, sanitized",
                         [(4, False), pytest.param(1800, True, marks=pytest.mark.slow)])
def test_mixed_load(seconds, sanitized, monkeypatch, tmp_path):
    if sanitized:
        use_sanitized_build(monkeypatch)
    small = {"shared_buffers": "16MB"}
    capture, series = tmp_path / "capture", tmp_path / "series.csv"
    with Cluster(settings={**small, "io_method": "worker"}) as workers, \
            Cluster(settings={**small, "debug_io_direct": ""}) as rings:
        clusters, pids = [workers, rings], f"{workers.pid},{rings.pid}"
        sessions = [cluster.connect() for cluster in clusters]
        # The second round finds the catalogs in the backend's own caches.
        before = [server_reads(session) and server_reads(session) for session in sessions]
        with reporting("-p", pids, "--names", "--save", capture) as window, \
                running("export", "-p", pids, "-o", series):
            loads = [subprocess.Popen(
                cluster.pgbench(*options, "-T", str(seconds), script=POINT_QUERY),
                stdout=subprocess.DEVNULL)
                for cluster, options in ((workers, ["-C", "-R", "12"]), (rings, ["-R", "300"]))]
            rounds = 0
            while any(load.poll() is None for load in loads):
                mixed_round(clusters[rounds % 2], rounds)
                rounds += 1
                time.sleep(2 if sanitized else 0)
            time.sleep(2)  # for the last lookup of names, which reads too
            after = [server_reads(session) for session in sessions]

    assert [load.returncode for load in loads] == [0, 0]
    counted = [sum(now[i] - then[i] for now, then in zip(after, before)) for i in (0, 1)]
    print(f"{counted[0]} reads, {len(window['backends'])} rows, {window['lost_events']} lost")
    assert [window["total"]["reads"], window["total"]["read_bytes"]] == counted
    assert sum(int(row["reads"]) for row in csv_rows(series.read_text())) == counted[0]
    assert replay(capture) == window.report
