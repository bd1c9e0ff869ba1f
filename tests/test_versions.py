"""Other major versions, and patched builds: with DWARF, without it, and not PIE."""

import pytest

from lab import BITMAP_SCAN, SEQ_SCAN, Cluster, index_scan
from lab.commands import run
from observe import blocks_of, make_cold, pgiotop, prepare, reads_of, reporting


def find_node(node, key):
    return node if key in node else next(
        filter(None, (find_node(child, key) for child in node.get("Plans", []))), None)


@pytest.mark.parametrize("method", ["io_uring", "worker"])
def test_prefetch_figures_agree_with_explain_io_on_19(clusters, method):
    cluster = clusters("19", io_method=method)
    sessions = [prepare(cluster, BITMAP_SCAN, effective_io_concurrency=concurrency)
                for concurrency in (1, 2, 4, 32)]
    before = [session.io() for session in sessions]
    plans = []
    with reporting("-p", ",".join(str(session.pid) for session in sessions), "--deep") as window:
        for session in sessions:
            cluster.evict()
            plans.append(session.explain(BITMAP_SCAN, "ANALYZE, BUFFERS, IO"))

    for session, earlier, plan in zip(sessions, before, plans):
        row, node = window.backend(session.pid), find_node(plan["Plan"], "I/O Waits")
        assert reads_of(row) == session.io() - earlier
        assert (row["blocks_hit"], row["blocks_read"]) == blocks_of(plan)
        assert row["prefetch_hit_ratio"] == pytest.approx(
            1 - node["I/O Waits"] / node["I/O Count"], abs=0.05)
        assert row["lookahead_avg"] == pytest.approx(node["Average Prefetch Distance"], rel=0.1)


@pytest.mark.parametrize("build", ["15", pytest.param("17", marks=pytest.mark.slow)])
def test_counts_and_stalls_before_18(clusters, build):
    cluster = clusters(build)
    scan = index_scan("rnd", 1000)
    make_cold(cluster)
    session = prepare(cluster, index_scan("rnd", 200))
    with cluster.throttle(iops=2000), reporting("-p", session.pid) as window:
        plan = session.explain(scan)

    row = window.backend(session.pid)
    hit, read = blocks_of(plan)
    assert window["servers"][0]["version"].startswith(build)
    assert row["backend_type"] == "client backend"
    assert (row["blocks_hit"], row["blocks_read"], row["sync_reads"]) == (hit, read, read)
    assert row["read_bytes"] == read * 8192
    assert row["buffer_hit_ratio"] == pytest.approx(hit / (hit + read), abs=1e-6)
    read_ms = plan["Plan"]["I/O Read Time" if build == "15" else "Shared I/O Read Time"]
    waits = row["time_budget"]
    assert row["stall_ms"] + row["submit_ms"] + waits["run_queue_ms"] == pytest.approx(read_ms, 0.1)
    assert window.statement("sum(length(pad))")["calls"] == 1


def test_clusters_of_different_versions_share_the_host(clusters):
    old, new = clusters("18"), clusters("19", io_method="worker")
    sessions = [prepare(cluster, SEQ_SCAN) for cluster in (old, new)]
    old.evict()
    new.evict()
    with reporting("-p", f"{old.pid},{new.pid}") as window:
        plans = [session.explain(SEQ_SCAN) for session in sessions]

    assert [server["version"][:2] for server in window["servers"]] == ["18", "19"]
    for session, plan in zip(sessions, plans):
        assert window.backend(session.pid)["read_bytes"] == blocks_of(plan)[1] * 8192 > 0
    assert len(window["statements"]) >= 1


@pytest.mark.slow
@pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
@pytest.mark.parametrize("build", ["18-patched", "18-patched-stripped", "18-patched-not-pie"])
def test_a_patched_build_gives_right_figures_or_none(build, method):
    with Cluster(build, {"io_method": method}) as cluster:
        session = prepare(cluster, BITMAP_SCAN, effective_io_concurrency=1)
        session.explain(index_scan("rnd", 100))
        cluster.evict()
        before = session.io()
        with reporting("-p", session.pid, "--deep") as window:
            plans = [session.explain(index_scan("rnd", 100)), session.explain(BITMAP_SCAN)]
        counted = session.io() - before
        has_dwarf = "from the binary's DWARF" in pgiotop("check", "-p", cluster.pid).stdout
        elf_header = run("readelf", "--file-header", f"/proc/{cluster.pid}/exe")

    row = window.backend(session.pid)
    assert ("EXEC (Executable file)" in elf_header) == build.endswith("not-pie")
    assert has_dwarf != build.endswith("stripped")
    assert row["blocks_read"] == sum(blocks_of(plan)[1] for plan in plans)
    if has_dwarf or method != "worker":
        assert reads_of(row) == counted
    else:
        assert row["reads"] is None and "build it with -g" in row["unknown"]["reads"]
    if has_dwarf:
        assert row["stalls"] > 0 and row["lookahead_avg"] is not None
        assert window.statement("WHERE m IN")["calls"] == 1
    else:
        assert row["stalls"] is None and "build it with -g" in row["unknown"]["stalls"]
