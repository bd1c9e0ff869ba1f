"""Workloads that read slowly for a known reason, and how to watch one of them."""

import re
from contextlib import nullcontext
from dataclasses import dataclass, field, replace

from lab import BITMAP_SCAN, SEQ_SCAN, Workload
from observe import reporting

BUFFERED = {"debug_io_direct": ""}
WORKER = {"io_method": "worker"}
SYNC = {"io_method": "sync"}


@dataclass(frozen=True)
class Run:
    workload: Workload
    server: dict = field(default_factory=dict)
    session: dict = field(default_factory=dict)
    build: str = "18"
    relation: str = "t"
    setup: tuple = ()  # statements that make the relation
    prepare: tuple = ()  # statements that run once the relation is evicted
    os_cached: bool = False
    throttle: dict | None = None
    scans: int = 1  # that run at once

    def but(self, **changes):
        """Settings are added to those already there."""
        for name in changes.keys() & {"server", "session"}:
            changes[name] = {**getattr(self, name), **changes[name]}
        return replace(self, **changes)


def on(relation, workload):
    return Workload(re.sub(r"\bt\b", relation, workload.sql), workload.settings)


def table(name, blocks, rows_per_block=1):
    """Statements that make a table like t, with its indexes."""
    rows = blocks * rows_per_block
    fill, width = (10, 1000) if rows_per_block == 1 else (100, 7600 // rows_per_block - 48)
    return (
        f"DROP TABLE IF EXISTS {name}",
        f"CREATE UNLOGGED TABLE {name} WITH (fillfactor = {fill}) AS SELECT g AS id,"
        f" (g::bigint * 7919 % {rows})::int AS rnd, g % 10 AS m, repeat('x', {width}) AS pad"
        f" FROM generate_series(0, {rows - 1}) g",
        *(f"CREATE INDEX ON {name} ({column})" for column in ("id", "rnd", "m")),
        f"VACUUM (FREEZE, ANALYZE) {name}",
    )


def ids_of(row):
    """Of a report, a backend or a statement."""
    return [finding["id"] for finding in row["findings"]]


def cache_all_but(condition, relation="t"):
    """Statements that leave only the blocks whose number `n` meets the condition to be read."""
    return (
        f"SELECT pg_prewarm('{relation}')",
        "SELECT count(pg_buffercache_evict(bufferid))"
        " FROM (SELECT *, relblocknumber AS n FROM pg_buffercache) b"
        f" WHERE relfilenode = pg_relation_filenode('{relation}') AND relforknumber = 0"
        f" AND ({condition})",
    )


def short_bitmap_scans(blocks, count):
    return Workload(
        f"SELECT sum(n) FROM generate_series(0, {count - 1}) g, LATERAL (SELECT sum(length(pad)) n"
        f" FROM t WHERE rnd BETWEEN g * {blocks} AND g * {blocks} + {blocks - 1}) x",
        BITMAP_SCAN.settings)


def slow_scan(rounds):
    """A sequential scan with about 2 us of work a block for each round."""
    return Workload(
        f"SELECT sum(length(md5(repeat(pad, {rounds})))) FROM t", SEQ_SCAN.settings)


def watch(cluster, run, observer=reporting):
    """Returns the closed window."""
    if cluster.build.major < 17:
        cluster.restart()
    sessions = [cluster.connect(**run.session) for _ in range(run.scans)]
    for statement in run.setup:
        sessions[0].run(statement)
    if cluster.build.major >= 17:
        cluster.evict(run.relation)
    for session in sessions:
        # Planning reads the catalogs, which would otherwise be read inside the window.
        sql = run.workload.sql
        plan = f"EXPLAIN {sql}" if sql.startswith("SELECT") else "SELECT 1"
        cluster.warm_up(session, Workload(plan, run.workload.settings))
    for statement in run.prepare:
        sessions[0].run(statement)
    if run.os_cached:
        for path in cluster.relation_files(run.relation):
            path.read_bytes()
    else:
        cluster.drop_os_cache(run.relation)

    pids = ",".join(str(session.pid) for session in sessions)
    with cluster.throttle(**run.throttle) if run.throttle else nullcontext():
        with observer("-p", pids) as window:
            for session in sessions:
                session.start(run.workload.sql)
            window.results = [session.wait() for session in sessions]
    window.pids = [session.pid for session in sessions]
    for session in sessions:
        session.close()
    return window
