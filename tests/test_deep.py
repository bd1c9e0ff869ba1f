"""--deep: hits by relation, the stream's look-ahead, and blocks that it wastes."""

import pytest

from lab import BITMAP_SCAN, index_scan, stream_scan
from observe import blocks_of, prepare, reporting

HITS = ("SELECT heap_blks_hit, idx_blks_hit FROM pg_statio_user_tables WHERE relname = 't'")


def counted_hits(session):
    session.run("SELECT pg_stat_force_next_flush()")
    return session.run(HITS)[0]


@pytest.mark.parametrize("build", ["15", pytest.param("17", marks=pytest.mark.slow), "18", "19"])
def test_hits_by_relation_are_the_servers_own(clusters, build):
    cluster = clusters(build)
    scan = index_scan("rnd", 5000)
    session = prepare(cluster, scan)
    counted_hits(session)
    before = counted_hits(session)
    with reporting("-p", session.pid, "--deep", "--names") as window:
        plan = session.explain(scan)

    heap, index = (now - earlier for now, earlier in zip(counted_hits(session), before))
    hits = {row["name"]: row["blocks_hit"] for row in window["relations"]}
    assert hits["t"] == heap == 5000
    # The server leaves out of EXPLAIN's probes the root page that it remembers.
    assert hits["t_rnd_idx"] == pytest.approx(index, abs=2)
    assert window["total"]["blocks_hit"] == blocks_of(plan)[0]
    assert "slows cached scans" in window.remarks


def test_blocks_read_ahead_of_a_limit_are_unused(cluster):
    stopped, finished = stream_scan("random", stop_after=300), stream_scan("random", blocks=300)
    sessions = [prepare(cluster, scan, effective_io_concurrency=32) for scan in (stopped, finished)]
    with reporting("-D", cluster.pgdata, "--deep") as window:
        for session, scan in zip(sessions, (stopped, finished)):
            cluster.evict()
            session.run(scan)

    early, whole = (window.backend(session.pid) for session in sessions)
    assert early["blocks_unused"] == early["blocks_read"] - 300 > 0
    assert whole["blocks_unused"] == 0


def test_without_deep_they_are_unknown(cluster):
    session = cluster.connect()
    with reporting("-p", session.pid) as window:
        session.run(BITMAP_SCAN)
    for name in ("lookahead_avg", "blocks_unused"):
        assert window["total"][name] is None and "--deep" in window["total"]["unknown"][name]
