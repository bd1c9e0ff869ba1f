"""The lab is the other tests' source of truth, so it must do what it says."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psycopg2
import pytest

import lab
from lab import (BITMAP_SCAN, SEQ_SCAN, TABLE_BLOCKS, Cluster, LabError, LoopDisk, get_build,
                 index_scan, stream_scan)

BLOCK_BYTES = 8192
STREAM_BUILDS = ["18", "19"]
PATCHED_BUILDS = ["18-patched", "18-patched-stripped"]


def output_of(argv):
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def sections_of(build):
    return output_of(["readelf", "--sections", "--wide", get_build(build).postgres])


def node_types(plan):
    return {plan["Node Type"]}.union(*(node_types(child) for child in plan.get("Plans", [])))


def cached_blocks(session):
    return [block for block, in session.run(
        "SELECT relblocknumber FROM pg_buffercache"
        " WHERE relfilenode = pg_relation_filenode('t') AND relforknumber = 0 ORDER BY 1")]


def seconds_to_run(session, workload):
    start = time.monotonic()
    session.run(workload)
    return time.monotonic() - start


@pytest.mark.parametrize("build", [
    "15", "18", "19", "18-no-usdt",
    *(pytest.param(build, marks=pytest.mark.slow) for build in ("17", *PATCHED_BUILDS))])
def test_every_block_is_read_again_after_eviction(clusters, build):
    cluster = clusters(build)
    cluster.connect().run(SEQ_SCAN)
    cluster.evict()
    session = cluster.connect()
    assert session.value("SHOW server_version_num").startswith(build[:2])
    assert session.explain(SEQ_SCAN)["Plan"]["Shared Read Blocks"] == TABLE_BLOCKS


def test_only_the_no_usdt_build_lacks_the_notes():
    assert ".note.stapsdt" in sections_of("18")
    assert ".note.stapsdt" not in sections_of("18-no-usdt")


@pytest.mark.slow
def test_patched_build_has_an_extra_wait_event_and_dwarf_until_stripped(clusters):
    session = clusters("18-patched").connect()
    assert session.value("SELECT type FROM pg_wait_events WHERE name = 'DataFileLab'") == "IO"
    assert ".debug_info" in sections_of("18-patched")
    assert ".debug_info" not in sections_of("18-patched-stripped")


def test_workloads_get_their_plans_in_any_order(cluster):
    session = cluster.connect()
    for workload, node in [(index_scan("id DESC"), "Index Scan"), (SEQ_SCAN, "Seq Scan"),
                           (BITMAP_SCAN, "Bitmap Heap Scan"), (index_scan("rnd"), "Index Scan")]:
        assert node in node_types(session.explain(workload, "")["Plan"])


def test_io_counts_exactly_the_scans_reads(cluster):
    session = cluster.connect()
    cluster.warm_up(session, BITMAP_SCAN)
    cluster.evict()
    before = session.io()
    session.run(BITMAP_SCAN)
    blocks = TABLE_BLOCKS * 3 // 10
    assert session.io() - before == lab.ReadCounts(blocks, blocks * BLOCK_BYTES)


def test_statement_runs_in_the_background_until_cancelled(cluster):
    session = cluster.connect()
    session.start("SELECT pg_sleep(60)")
    assert session.is_running()
    session.cancel()
    assert session.value("SELECT 1") == 1


def test_client_programs_reach_the_cluster(cluster):
    assert output_of(cluster.psql("-Atc", "SHOW data_directory")).strip() == str(cluster.pgdata)
    assert "processed: 3/3" in output_of(cluster.pgbench("-t", "3", script="SELECT 1"))


def test_server_is_unprivileged_and_has_no_tcp_port(cluster):
    assert Path(f"/proc/{cluster.pid}").stat().st_uid != 0
    assert cluster.connect().value("SHOW listen_addresses") == ""
    assert os.readlink(f"/proc/{cluster.pid}/cwd") == str(cluster.pgdata)


def test_pids_are_translated_from_a_namespace_across_a_restart():
    with Cluster(own_pid_namespace=True) as cluster:
        cluster.restart(io_method="sync")
        session = cluster.connect()
        assert session.value("SHOW io_method") == "sync"
        status = Path(f"/proc/{session.pid}/status").read_text()
        assert f"\t{session.pid}\t{session.value('SELECT pg_backend_pid()')}\n" in status


def test_bad_setting_is_reported_from_the_servers_log():
    with pytest.raises(LabError, match="io_method"):
        Cluster("18", {"io_method": "carrier-pigeon"}).__enter__()


@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGTERM])
def test_signal_in_mid_statement_leaves_nothing_behind(stop_signal):
    program = ("import lab\n"
               "with lab.Cluster() as cluster:\n"
               "    print(cluster.pid, cluster.directory, flush=True)\n"
               "    cluster.connect().run('SELECT pg_sleep(60)')\n")
    # A shell's background job inherits an ignored SIGINT.
    with subprocess.Popen(["env", "--default-signal", sys.executable, "-c", program],
                          cwd=Path(lab.__file__).parents[1],
                          stdout=subprocess.PIPE, text=True) as process:
        pid, directory = process.stdout.readline().split()
        process.send_signal(stop_signal)
    assert not Path("/proc", pid).exists()
    assert not Path(directory).exists()


@pytest.mark.parametrize("io_method", ["io_uring", "worker"])
def test_throttle_slows_reads_and_then_lets_go(clusters, io_method):
    cluster = clusters(io_method=io_method)
    cluster.evict()
    cgroups = Path(f"/proc/{cluster.pid}/cgroup")
    original_cgroups = cgroups.read_text()
    with cluster.throttle(iops=1000):
        assert seconds_to_run(cluster.connect(), stream_scan(blocks=700)) > 0.5
    assert cgroups.read_text() == original_cgroups


@pytest.mark.parametrize("partitioned", [False, True])
def test_loop_disk_sees_only_reads_that_miss_the_page_cache(partitioned):
    with LoopDisk(partitioned=partitioned) as disk:
        with Cluster("18", {"debug_io_direct": ""}, parent=disk.mount_point) as cluster:
            session = cluster.connect()
            session.run(SEQ_SCAN)
            cluster.evict()
            before = disk.counters()
            session.run(SEQ_SCAN)
            assert disk.counters() == before

            cluster.evict()
            cluster.drop_os_cache()
            session.run(SEQ_SCAN)
            read_bytes = (disk.counters() - before).read_bytes
            assert read_bytes == pytest.approx(TABLE_BLOCKS * BLOCK_BYTES, rel=0.001)
    assert not disk.mount_point.exists()


@pytest.mark.parametrize("build", STREAM_BUILDS)
@pytest.mark.parametrize("order, expected", [
    ("ascending", range(100)),
    ("descending", range(TABLE_BLOCKS - 100, TABLE_BLOCKS)),
    ("strided", range(0, 300, 3))])
def test_stream_reads_the_blocks_of_its_order(clusters, build, order, expected):
    cluster = clusters(build)
    cluster.evict()
    session = cluster.connect()
    assert session.value(stream_scan(order, blocks=100, stride=3)) == 100
    assert cached_blocks(session) == list(expected)


@pytest.mark.parametrize("build", STREAM_BUILDS)
@pytest.mark.parametrize("batch_blocks", [0, 1, 7])
def test_stream_loses_no_block_to_yields_or_revisits(clusters, build, batch_blocks):
    cluster = clusters(build)
    cluster.evict()
    session = cluster.connect()
    scan = stream_scan(blocks=1000, revisits=2, batch_blocks=batch_blocks)
    cold, cached = session.value(scan), session.value(scan)
    assert cold == cached == 1000 + 999 * 2
    assert len(cached_blocks(session)) == 1000


@pytest.mark.parametrize("build", STREAM_BUILDS)
def test_yield_keeps_the_distance_but_stops_at_the_batch_boundary(clusters, build):
    cluster = clusters(build)
    cluster.evict()
    session = cluster.connect()
    # One block into a batch, a stream that had started again from 1 would be only 2 or 3 ahead.
    with cluster.throttle(iops=2000):
        assert session.value(stream_scan(batch_blocks=7, stop_after=7 * 100 + 1)) == 701
    assert len(cached_blocks(session)) == 7 * 101


def test_stream_spends_the_cpu_time_asked_for(cluster):
    assert seconds_to_run(cluster.connect(), stream_scan(blocks=100, cpu_us=2000)) >= 0.2


@pytest.mark.parametrize("scan", [stream_scan("sideways"), stream_scan(stride=0)])
def test_stream_rejects_bad_arguments(cluster, scan):
    with pytest.raises(psycopg2.errors.InvalidParameterValue):
        cluster.connect().run(scan)
