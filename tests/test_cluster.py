"""Finding clusters, and following their processes as they come and go."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import psycopg2
import pytest

from lab import BITMAP_SCAN, Cluster, get_build, index_scan
from observe import blocks_of, pgiotop, prepare, reads_of, reporting, wait_for

POINT_QUERY = "\\set k random(0, 29999)\nSELECT pad FROM t WHERE id = :k"
START_UP_READS = 150
CLIENT_IO = ("SELECT sum(reads), sum(hits) FROM pg_stat_io WHERE object = 'relation'"
             " AND backend_type = 'client backend'")


def client_io(session):
    """(reads, hits) of all client backends, once the others have gone and reported theirs."""
    wait_for(lambda: session.value(
        "SELECT count(*) = 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"))
    session.io()
    return [int(count) for count in session.run(CLIENT_IO)[0]]


def clients_of(window):
    return [row for row in window["backends"] if row["backend_type"] == "client backend"]


def assert_counts_a_scan(cluster, *arguments, **options):
    session = prepare(cluster, BITMAP_SCAN)
    cluster.evict()
    before = session.io()
    arguments = [argument(session) if callable(argument) else argument for argument in arguments]
    with reporting(*arguments, **options) as window:
        plan = session.explain(BITMAP_SCAN)
    row = window.backend(session.pid)
    assert reads_of(row) == session.io() - before
    assert (row["blocks_hit"], row["blocks_read"]) == blocks_of(plan)
    return window


def test_every_kind_of_process_is_named(clusters):
    cluster = clusters(io_method="worker", debug_io_direct="data")
    window = assert_counts_a_scan(cluster, "-D", f"{cluster.pgdata}//")
    types = {row["backend_type"] for row in window["backends"]}
    assert types >= {"client backend", "checkpointer", "background writer", "walwriter"}
    assert {row["reads"] for row in window["backends"] if row["backend_type"] == "io worker"} == {0}
    assert sum(row["served_reads"] for row in window["workers"]) == window["total"]["async_reads"]


def test_backends_that_live_for_one_statement_are_counted(cluster):
    session = cluster.connect()
    client_io(session)
    cluster.evict()
    before = client_io(session)
    with reporting("-p", cluster.pid) as window:
        subprocess.run(cluster.pgbench("-C", "-c", "2", "-t", "200", script=POINT_QUERY),
                       check=True, capture_output=True)
        wait_for(lambda: all(
            b"postgres [local]" not in title(pid) for pid in cluster.pids() if pid != session.pid))

    reads, hits = (now - earlier for now, earlier in zip(client_io(session), before))
    clients = clients_of(window)
    assert len(clients) >= 400 and window["lost_events"] == 0
    assert sum(row["reads"] for row in clients) == reads
    assert sum(row["blocks_read"] for row in clients) == reads
    assert sum(row["blocks_hit"] for row in clients) == pytest.approx(hits, rel=0.01)


def title(pid):
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""


def test_autovacuum_and_recovery_after_a_crash_are_followed():
    settings = {"autovacuum": True, "autovacuum_naptime": 1, "full_page_writes": False}
    with Cluster(settings=settings) as cluster:
        session = cluster.connect()
        session.run("CREATE TABLE churn WITH (fillfactor = 10) AS SELECT * FROM t LIMIT 2000")
        with reporting("-D", cluster.pgdata) as window:
            wait_for(lambda: session.value(
                "SELECT autoanalyze_count FROM pg_stat_user_tables WHERE relname = 'churn'"))
            session.run("CHECKPOINT")
            session.run("UPDATE t SET m = m WHERE id < 1000")
            os.kill(session.pid, signal.SIGKILL)
            wait_for(lambda: "redo done" in (cluster.directory / "server.log").read_text())
            after = wait_for(lambda: try_to_connect(cluster))
            after.run(index_scan("id DESC", 100))

    by_type = {row["backend_type"]: row for row in window["backends"] if row["blocks_hit"]}
    assert by_type["autovacuum worker"]["active_ms"] > 0
    assert by_type["startup"]["reads"] >= 1000
    assert window.backend(after.pid)["reads"] >= 100


def try_to_connect(cluster):
    try:
        return cluster.connect()
    except psycopg2.OperationalError:
        return None


def test_a_restarted_server_is_picked_up_again_and_the_gap_is_marked():
    with Cluster() as cluster:
        with reporting("-D", cluster.pgdata) as window:
            cluster.restart(io_method="worker")
            wait_for(lambda: "now watching" in window.remarks_so_far())
            session = cluster.connect()
            before = session.io()
            session.run(BITMAP_SCAN)
            counted = session.io() - before

    old, new = window["servers"]
    assert (old["io_method"], old["stopped"], new["io_method"]) == ("io_uring", True, "worker")
    assert new["restarted"] and "was missed" in window.remarks
    # The server's own count leaves out what a backend reads before its first statement.
    assert counted.reads > 1000
    assert 0 <= window.backend(session.pid)["reads"] - counted.reads < START_UP_READS


def test_a_server_in_a_container_by_either_pid():
    with Cluster(own_pid_namespace=True) as cluster:
        assert_counts_a_scan(cluster, "-p", lambda session: session.pid)
        assert_counts_a_scan(cluster, "-D", cluster.pgdata, "-p", lambda session: session.inner_pid)

        session = cluster.connect()
        result = pgiotop("report", "-p", session.inner_pid, status=1)
        assert "ambiguous" in result.stderr and f"-p {session.pid}" in result.stderr

        # Inside, the only cluster in sight is this one, so no option is needed.
        inside = ["nsenter", "--pid", "--target", str(cluster.pid), "unshare", "--mount-proc"]
        cluster.evict()
        session = prepare(cluster, BITMAP_SCAN)
        cluster.evict()
        before = session.io()
        with reporting(prefix=inside) as window:
            session.run(BITMAP_SCAN)
        assert [server["pid"] for server in window["servers"]] == [1]
        assert reads_of(window.backend(session.inner_pid)) == session.io() - before


def test_a_reused_pid_gets_a_row_of_its_own():
    with Cluster(own_pid_namespace=True) as cluster:
        inside = ["nsenter", "--pid", "--target", str(cluster.pid), "unshare", "--mount-proc"]
        reuse = [*inside, "sh", "-c", "echo 4999 >/proc/sys/kernel/ns_last_pid"]
        counted = []
        with reporting(prefix=inside) as window:
            for limit in (500, 1500):
                subprocess.run(reuse, check=True)
                with cluster.connect() as session:
                    assert session.inner_pid == 5000
                    session.run(index_scan("id", limit))
                    counted.append(session.io())
                wait_for(lambda: session.pid not in cluster.pids())

    rows = [row for row in window["backends"] if row["pid"] == 5000]
    assert len(rows) == 2
    assert all(0 <= row["reads"] - own.reads < START_UP_READS for row, own in zip(rows, counted))


def test_a_binary_that_was_replaced_under_the_server():
    original = get_build("18")
    root = original.root.with_name(f"replaced-{os.getpid()}")
    subprocess.run(["cp", "--archive", "--link", original.root, root], check=True)
    try:
        build = replace(original, root=root)
        build.postgres.unlink()
        shutil.copy2(original.postgres, build.postgres)
        with Cluster(original, {"io_method": "worker"}) as cluster:
            cluster.build = build
            cluster.restart()
            build.postgres.unlink()
            shutil.copy("/bin/true", build.postgres)
            assert os.readlink(f"/proc/{cluster.pid}/exe").endswith("(deleted)")
            window = assert_counts_a_scan(cluster, "-p", lambda session: session.pid)
            assert window.statement("sum(length(pad))")["calls"] == 1
    finally:
        shutil.rmtree(root)


def test_two_copies_watch_the_same_backend(clusters):
    cluster = clusters(io_method="worker", debug_io_direct="data")
    with reporting("-D", cluster.pgdata) as outer:
        inner = assert_counts_a_scan(cluster, "-p", lambda session: session.pid)
    (row,) = inner["backends"]
    assert outer.backend(row["pid"])["reads"] >= row["reads"] == 9000


def with_capabilities(*names):
    capabilities = ",".join(f"+{name}" for name in names)
    return ["setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups",
            f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]


def test_without_root(clusters):
    least = with_capabilities("bpf", "perfmon", "sys_ptrace", "dac_read_search")
    cluster = clusters()
    assert_counts_a_scan(cluster, "-p", lambda session: session.pid, prefix=least)

    cluster = clusters(io_method="worker", debug_io_direct="data")
    session = cluster.connect()
    cluster.evict()
    with reporting("-p", session.pid, prefix=least) as window:
        session.run(BITMAP_SCAN)
    # Recent kernels keep uprobes for CAP_SYS_ADMIN.
    assert window["total"]["reads"] is None or window["total"]["reads"] >= 9000
    assert_counts_a_scan(cluster, "-p", lambda session: session.pid,
                         prefix=with_capabilities("sys_admin", "sys_ptrace", "dac_read_search"))


@pytest.mark.slow
def test_a_thousand_active_backends():
    settings = {"max_connections": 1100, "io_method": "worker"}
    with Cluster(settings=settings) as cluster:
        session = cluster.connect()
        client_io(session)
        before = client_io(session)
        with reporting("-D", cluster.pgdata) as window:
            subprocess.run(["prlimit", "--nofile=4096", *cluster.pgbench(
                "-c", "1000", "-t", "30", script=POINT_QUERY)], check=True, capture_output=True)
        reads = client_io(session)[0] - before[0]

    clients = [row for row in clients_of(window) if row["reads"]]
    assert len(clients) >= 1000 and window["lost_events"] == 0
    assert sum(row["reads"] for row in clients) == reads


def test_check_describes_the_kernel_and_the_cluster(clusters):
    cluster = clusters(io_method="worker", debug_io_direct="data")
    text = pgiotop("check", "-D", cluster.pgdata).stdout
    for line in ("ok      io_uring tracepoints", "PostgreSQL 18.", "worker, direct I/O",
                 "io_workers                  3", "ok      every metric"):
        assert line in text
    text = pgiotop("check", "-p", clusters("18-no-usdt").pid).stdout
    assert "missing USDT probes" in text and "unknown blocks_hit" in text
