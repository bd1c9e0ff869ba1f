"""Statements: their boundaries, their calls, and what is kept of their text."""

import subprocess

import psycopg2
import pytest

from lab import SEQ_SCAN, index_scan
from observe import blocks_of, prepare, reporting, running, wait_for

with_and_without_probes = pytest.mark.parametrize("probes", [True, False], ids=["-p", "-D"])
ENDLESS = "SELECT count(*) FROM t, generate_series(1, 100000) endless WHERE id + endless < 0"


def target(cluster, session, probes):
    return ("-p", session.pid) if probes else ("-D", cluster.pgdata)


@with_and_without_probes
def test_each_statement_gets_its_own_reads_and_blocks(cluster, probes):
    cold, cached = index_scan("rnd", 300), index_scan("rnd ASC", 200)
    session = prepare(cluster, cold)
    session.explain(cached)
    cluster.evict()
    with reporting(*target(cluster, session, probes)) as window:
        plans = [session.explain(cold.sql)]
        wait_until_idle(session)
        plans.append(session.explain(cached.sql))
        wait_until_idle(session)
        for number in range(5):
            session.run(f"SELECT {number} AS   small /* note {number} */")

    rows = [window.statement("rnd LIMIT"), window.statement("rnd ASC LIMIT")]
    assert [(row["blocks_hit"], row["blocks_read"]) for row in rows] == list(map(blocks_of, plans))
    assert [row["reads"] for row in rows] == [300, 0]
    assert window.statement("small")["query"] == "SELECT ? AS small"
    assert window.statement("small")["calls"] == (5 if probes else None)


def wait_until_idle(session):
    """Without probes, a statement's end shows when the backend goes to sleep."""
    with open(f"/proc/{session.pid}/stat") as stat:
        wait_for(lambda: stat.seek(0) == 0 and stat.read().rsplit(") ", 1)[1].startswith("S"))


@with_and_without_probes
def test_statements_survive_an_attach_a_cancel_and_an_error(cluster, probes):
    session, onlooker = prepare(cluster, SEQ_SCAN), cluster.connect()
    session.start(ENDLESS)
    wait_for(lambda: onlooker.run(
        f"SELECT 1 FROM pg_stat_activity WHERE pid = {session.pid} AND query LIKE '%endless%'"))
    with reporting(*target(cluster, session, probes)) as window:
        session.cancel()
        cluster.evict()
        with pytest.raises(psycopg2.DataError):
            session.run("SELECT 1 / (id - 99) AS doomed FROM t")
        cluster.evict()
        session.run(index_scan("id", 100))

    assert window.statement("endless")["active_ms"] > 0
    assert window.statement("doomed")["reads"] > 0
    assert window.statement("ORDER BY id")["reads"] in range(100, 104)
    if probes:
        assert [window.statement(part)["calls"] for part in ("endless", "doomed")] == [1, 1]


def test_a_prepared_index_scan_is_one_row_with_nothing_prefetched(cluster):
    script = "\\set k random(0, 29000)\nSELECT * FROM t WHERE id >= :k ORDER BY id LIMIT 10"
    cluster.evict()
    with reporting("-D", cluster.pgdata) as window:
        subprocess.run(cluster.pgbench("-M", "prepared", "-c", "2", "-t", "200", script=script),
                       check=True, capture_output=True)

    row = window.statement("LIMIT")
    assert row["query"] == "SELECT * FROM t WHERE id >= $1 ORDER BY id LIMIT ?"
    assert row["reads"] > 3000 and row["prefetch_hit_ratio"] == 0


@pytest.mark.parametrize("protocol", ["simple", "extended", "prepared"])
def test_calls_are_exact_in_every_protocol(cluster, protocol):
    gate = cluster.connect()
    gate.run("SELECT pg_advisory_lock(1)")
    script = ("SELECT pg_advisory_xact_lock_shared(1);\n\\set k random(0, 29000)\n"
              "SELECT pad FROM t WHERE id = :k;\nSELECT m FROM t WHERE id = :k;")
    with subprocess.Popen(cluster.pgbench("-M", protocol, "-t", "250", script=script),
                          stdout=subprocess.DEVNULL) as pgbench:
        [(pid,)] = wait_for(lambda: gate.run("SELECT pid FROM pg_locks WHERE NOT granted"))
        with reporting("-p", pid) as window:
            gate.run("SELECT pg_advisory_unlock(1)")
            assert pgbench.wait() == 0
    assert [row["calls"] for row in window["statements"]] == [250, 250, 250]


SECRETS = [
    "SELECT 'hunter1', E'hun\\'ter2', $tag$hunter3$tag$, U&'hunter4', 4111111111111111, 1.5e10",
    "SELECT 1 -- hunter5\n /* hunter6 /* nested */ hunter7 */",
    "SELECT 1_000, 'hunter8'",
    "SELECT length('" + "hunter9 " * 1000 + "')",
    "SET standard_conforming_strings = off",
    "SELECT 'it\\'s hunter10 and it\\'s quoted'",
    "ALTER ROLE postgres PASSWORD 'hunter11'",
]


@with_and_without_probes
def test_literals_reach_no_file_unless_asked_for(cluster, tmp_path, probes):
    for literals in ([], ["--literals"]):
        session = cluster.connect()
        capture = tmp_path / "capture"
        with running("record", "-o", capture, *target(cluster, session, probes), *literals):
            for statement in SECRETS:
                session.run(statement)
                wait_until_idle(session)
        content = subprocess.run(["zstd", "-dc", capture], capture_output=True, check=True).stdout
        assert b"ALTER ROLE postgres PASSWORD" in content
        for secret in (b"hunter", b"ter2", b"4111111111111111"):
            assert (secret in content) == bool(literals)
