"""Three backends that read in three different ways, for as long as pgiotop watches."""

import sys
import time

from ..builds import Build
from ..cluster import Cluster
from ..workloads import CPU_BOUND_SCAN, Workload, index_scan, stream_scan
from .pgiotop import running

_REPORT_DURATION_S = 5
_COPY_BLOCKS = 10_000

# A table each, or they would find one another's blocks in shared buffers.
_WORKLOAD_BY_TABLE = {
    "healthy": Workload(CPU_BOUND_SCAN.sql.replace("FROM t", "FROM healthy")),
    "t": index_scan("rnd"),
    "yielding": stream_scan("ascending", relation="yielding", batch_blocks=7, cpu_us=20),
}


def show_live(build: Build) -> None:
    """a healthy scan, an index scan and a scan that yields (the default)"""
    print("tools/demo: starting a throwaway cluster and three scans", file=sys.stderr)
    with Cluster(build) as cluster:
        _copy_tables(cluster)
        sessions = {table: cluster.connect() for table in _WORKLOAD_BY_TABLE}
        for table, session in sessions.items():
            cluster.warm_up(session, _WORKLOAD_BY_TABLE[table])

        pids = ",".join(str(session.pid) for session in sessions.values())
        has_terminal = sys.stdin.isatty() and sys.stdout.isatty()
        command = ["top"] if has_terminal else ["report", "--duration", str(_REPORT_DURATION_S)]
        with running(*command, "-p", pids, f"--names={cluster.conninfo}") as pgiotop:
            while pgiotop.poll() is None:
                for table, session in sessions.items():
                    if not session.is_running():
                        cluster.evict(table)
                        # The warm-up has left the planner's settings in force.
                        session.start(_WORKLOAD_BY_TABLE[table].sql)
                time.sleep(0.01)


def _copy_tables(cluster: Cluster) -> None:
    with cluster.connect() as session:
        for table in _WORKLOAD_BY_TABLE.keys() - {"t"}:
            session.run(
                f"CREATE UNLOGGED TABLE {table} WITH (fillfactor = 10)"
                f" AS SELECT * FROM t LIMIT {_COPY_BLOCKS}"
            )
            session.run(f"VACUUM (FREEZE, ANALYZE) {table}")
            # Writes the table out, so that no write is left to disturb the scans.
            cluster.evict(table)
