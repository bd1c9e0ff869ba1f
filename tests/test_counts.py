"""Reads against pg_stat_get_backend_io and blocks against EXPLAIN, under every io_method."""

import pytest

from lab import BITMAP_SCAN, SEQ_SCAN, TABLE_BLOCKS, Workload, index_scan, stream_scan
from observe import blocks_of, make_cold, prepare, reads_of, reporting

INDEX_SCAN = index_scan("rnd", 1500)
every_method = pytest.mark.parametrize("method", ["io_uring", "worker", "sync"])
direct_and_buffered = pytest.mark.parametrize("direct", ["data", ""], ids=["direct", "buffered"])


def assert_histograms_add_up(row):
    assert sum(bucket["count"] for bucket in row["stall_histogram"]) == row["stalls"]
    assert sum(bucket["count"] for bucket in row["latency_histogram"]) == row["reads"]
    assert sum(bucket["ms"] for bucket in row["depth_histogram"]) == pytest.approx(row["active_ms"])


@every_method
@direct_and_buffered
def test_each_scan_of_each_backend_is_counted_exactly(clusters, method, direct):
    cluster = clusters(io_method=method, debug_io_direct=direct)
    cached = Workload(SEQ_SCAN.sql + " AS cached", SEQ_SCAN.settings)
    scans = [(prepare(cluster, scan), scan) for scan in (INDEX_SCAN, BITMAP_SCAN, SEQ_SCAN, cached)]
    before = [session.io() for session, _ in scans]

    plans = []
    with reporting("-p", ",".join(str(session.pid) for session, _ in scans)) as window:
        for session, scan in scans:
            if scan is not cached:
                make_cold(cluster)
            plans.append(session.explain(scan))

    assert window["lost_events"] == 0
    assert window["servers"][0]["io_method"] == method
    assert len(window["backends"]) == len(scans)
    for (session, scan), earlier, plan in zip(scans, before, plans):
        row = window.backend(session.pid)
        assert reads_of(row) == session.io() - earlier
        assert (row["blocks_hit"], row["blocks_read"]) == blocks_of(plan)
        synchronous = scan is INDEX_SCAN or method == "sync"
        assert row["sync_reads"] == (row["reads"] if synchronous else 0)
        assert row["async_reads"] + row["sync_reads"] == row["reads"]
        assert (row["os_cache_hit_ratio"] is None) == (direct == "data" or scan is cached)
        assert_histograms_add_up(row)
    assert window.backend(scans[2][0].pid)["blocks_read"] == TABLE_BLOCKS
    assert window.backend(scans[3][0].pid)["buffer_hit_ratio"] == 1
    assert (window["total"]["worker_queue_ms"] > 0) == (method == "worker")

    # Two at once, on the same blocks, with no statement probes.
    first, second = scans[1][0], scans[2][0]
    make_cold(cluster)
    before = [first.io(), second.io()]
    with reporting("-D", cluster.pgdata) as window:
        first.start(BITMAP_SCAN)
        second.start(stream_scan("descending", blocks=10000))
        first.wait()
        second.wait()
    for session, earlier in zip((first, second), before):
        assert reads_of(window.backend(session.pid)) == session.io() - earlier
        assert window.backend(session.pid)["reads"] > 0


def test_a_binary_without_usdt_notes_gives_the_same_figures(clusters):
    cluster = clusters("18-no-usdt")
    session = prepare(cluster, BITMAP_SCAN)
    cluster.evict()
    before = session.io()
    with reporting("-p", session.pid) as window:
        plan = session.explain(BITMAP_SCAN)

    row = window.backend(session.pid)
    assert reads_of(row) == session.io() - before
    assert (row["blocks_hit"], row["blocks_read"]) == blocks_of(plan)
    assert plan["Execution Time"] * 0.9 < row["active_ms"] <= window["window_ms"]
    statement = window.statement("sum(length(pad))")
    assert statement["reads"] == row["reads"]
    assert statement["calls"] is None and "USDT" in statement["unknown"]["calls"]


def test_reads_that_overflow_the_workers_queue_count_once_as_synchronous(clusters):
    cluster = clusters(io_method="worker", io_workers=1, io_max_concurrency=256)
    session = prepare(cluster, BITMAP_SCAN, effective_io_concurrency=256)
    cluster.evict()
    before = session.io()
    with cluster.throttle(iops=10000), reporting("-p", session.pid) as window:
        session.run(BITMAP_SCAN)

    row = window.backend(session.pid)
    assert reads_of(row) == session.io() - before
    assert row["sync_reads"] > 0
    assert row["async_reads"] == window["workers"][0]["served_reads"]
    assert row["async_reads"] + row["sync_reads"] == row["reads"]


def test_temporary_tables_are_reads_and_temporary_files_are_not(cluster):
    session = cluster.connect(temp_buffers="800kB", work_mem="64kB")
    session.run("CREATE TEMP TABLE scratch WITH (fillfactor = 10) AS SELECT * FROM t LIMIT 2000")
    sort = "SELECT count(*) FROM (SELECT * FROM scratch ORDER BY rnd OFFSET 0) s"
    session.explain(sort)
    before = session.io()
    with reporting("-p", session.pid) as window:
        plan = session.explain(sort)

    assert plan["Plan"]["Temp Read Blocks"] > 0 and plan["Plan"]["Local Read Blocks"] > 1000
    assert reads_of(window["total"]) == session.io() - before
    assert window["total"]["blocks_read"] == 0


@pytest.mark.parametrize("method", ["io_uring", "worker"])
@pytest.mark.parametrize("target", ["backend", "cluster"])
def test_a_parallel_scan_counts_each_block_once(clusters, method, target):
    cluster = clusters(io_method=method, debug_io_direct="data")
    session = prepare(cluster, SEQ_SCAN, max_parallel_workers_per_gather=2, parallel_setup_cost=0,
                      parallel_tuple_cost=0, cpu_tuple_cost=1, parallel_leader_participation="off")
    cluster.evict()
    bystander = cluster.connect(max_parallel_workers_per_gather=2, debug_parallel_query="on")
    with reporting("-p", session.pid if target == "backend" else cluster.pid) as window:
        plan = session.explain(SEQ_SCAN)
        bystander.run("SELECT count(*) FROM pg_class")

    workers = [row for row in window["backends"] if row["leader_pid"] == session.pid]
    assert [row["backend_type"] for row in workers] == ["parallel worker"] * 2
    rows = [window.backend(session.pid), *workers]
    assert (sum(row["blocks_hit"] for row in rows),
            sum(row["blocks_read"] for row in rows)) == blocks_of(plan)
    assert window.backend(session.pid)["blocks_read"] == 0
    assert window.statement("sum(length(pad))")["blocks_read"] == TABLE_BLOCKS
    if target == "backend":
        assert len(window["backends"]) == 3
        assert window.statement("sum(length(pad))")["calls"] == 1


def test_direction_and_relations(cluster):
    orders = ["id", "id DESC", "rnd"]
    sessions = [prepare(cluster, index_scan(order, 500)) for order in orders]
    with reporting("-D", cluster.pgdata, "--names") as window:
        for session, order in zip(sessions, orders):
            cluster.evict()
            session.run(index_scan(order, 500))

    rows = [window.backend(session.pid) for session in sessions]
    assert [round(row["forward_ratio"], 1) for row in rows] == [1, 0, 0]
    assert [round(row["backward_ratio"], 1) for row in rows] == [0, 1, 0]
    (table,) = [row for row in window["relations"] if row["name"] == "t"]
    assert table["relfilenode"] == sessions[0].value("SELECT pg_relation_filenode('t')")
    assert table["database_oid"] == 5
    assert table["reads"] == table["blocks_read"] == 1500
    assert table["blocks_hit"] is None and table["depth_avg"] is None
    assert sum(row["reads"] for row in window["relations"]) == window["total"]["reads"]


def test_names_come_only_from_the_server_that_is_watched(clusters):
    watched, other = clusters(), clusters("18-no-usdt")
    session = prepare(watched, INDEX_SCAN)
    connections = "SELECT sessions FROM pg_stat_database WHERE datname = 'postgres'"
    for arguments, name in [([f"--names={watched.conninfo}"], "t"),
                            ([f"--names={other.conninfo}"], None), ([], None)]:
        watched.evict()
        session.io()
        with reporting("-p", session.pid, *arguments) as window:
            session.run(INDEX_SCAN)
        assert [row["name"] for row in window["relations"]] == [name]
        assert ("another server" in window.remarks) == (bool(arguments) and not name)

    before = session.value(connections)
    with reporting("-D", watched.pgdata):
        session.run(INDEX_SCAN)
    assert session.value(connections) == before
