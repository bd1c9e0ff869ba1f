"""The page cache, and the device against its own counters."""

import os
from pathlib import Path

import pytest

from lab import BITMAP_SCAN, SEQ_SCAN, Cluster, LoopDisk, index_scan, stream_scan
from observe import make_cold, prepare, reporting


@pytest.fixture(scope="module")
def disk():
    with LoopDisk(partitioned=True) as loop:
        yield loop


@pytest.fixture(scope="module")
def private_cluster(disk):
    with Cluster(parent=disk.mount_point) as cluster:
        yield cluster


def assert_matches_the_disk(cluster, disk, scans):
    session = prepare(cluster, BITMAP_SCAN)
    session.run(index_scan("id"))
    make_cold(cluster)
    before = disk.counters()
    with reporting("-p", session.pid) as window:
        for scan in scans:
            session.run(scan)

    counted, row = disk.counters() - before, window.backend(session.pid)
    assert counted.read_bytes >= row["read_bytes"] > 0
    assert row["device_bytes"] == pytest.approx(counted.read_bytes, rel=0.01)
    assert row["device_reads"] == pytest.approx(counted.reads, rel=0.01)
    assert row["device_merges"] == pytest.approx(counted.read_merges, rel=0.01, abs=2)
    assert row["device_depth_avg"] > 0
    assert [device["device_bytes"] for device in window["devices"]] == [row["device_bytes"]]
    assert window["lost_events"] == 0
    return row


@pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
@pytest.mark.parametrize("direct", ["data", ""], ids=["direct", "buffered"])
def test_device_figures_are_the_disks_own(private_cluster, disk, method, direct):
    private_cluster.restart(io_method=method, debug_io_direct=direct)
    assert_matches_the_disk(private_cluster, disk, [index_scan("id", 1000), BITMAP_SCAN, SEQ_SCAN])


def test_merged_and_split_requests_keep_their_owner(private_cluster, disk):
    private_cluster.restart(io_method="io_uring", debug_io_direct="data", io_combine_limit=1,
                            effective_io_concurrency=64)
    queue = f"/sys/block/{disk.device.name}/queue"
    Path(queue, "nomerges").write_text("0")
    merged = assert_matches_the_disk(private_cluster, disk, [SEQ_SCAN])
    assert merged["device_merges"] > 0

    private_cluster.restart(io_combine_limit=16)
    with open(f"{queue}/max_sectors_kb", "r+") as limit:
        usual = limit.read()
        os.pwrite(limit.fileno(), b"32", 0)
        try:
            split = assert_matches_the_disk(private_cluster, disk, [SEQ_SCAN])
        finally:
            os.pwrite(limit.fileno(), usual.encode(), 0)
    assert split["device_reads"] > 3 * split["reads"]


@pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
def test_os_cache_hit_ratio_tells_warm_from_cold(clusters, method):
    cluster = clusters(io_method=method, debug_io_direct="")
    # Under sync a stream announces its reads, and so finds them in the page cache.
    scan = index_scan("rnd", 1500) if method == "sync" else stream_scan("random", blocks=30000,
                                                                        stop_after=1500)
    cold, warm = prepare(cluster, scan), prepare(cluster, scan)
    make_cold(cluster)
    with reporting("-p", f"{cold.pid},{warm.pid}") as window:
        cold.run(scan)
        cluster.evict()
        warm.run(scan)

    assert window.backend(cold.pid)["os_cache_hit_ratio"] < 0.1
    assert window.backend(warm.pid)["os_cache_hit_ratio"] > 0.98
    assert window.backend(warm.pid)["device_bytes"] < window.backend(warm.pid)["read_bytes"] / 50
