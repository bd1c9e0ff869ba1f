"""The data directory that every cluster of a build starts as."""

import os
from pathlib import Path

from .builds import Build
from .cache import cached
from .cleanup import CleanupStack
from .commands import run
from .server import Server, conninfo
from .session import Session

TABLE_BLOCKS = 30_000

_INITDB_OPTIONS = (
    "--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync",
)

# The fill factor leaves room for one row a block. 7919 is prime, so rnd is a permutation of id.
_STATEMENTS = (
    "CREATE EXTENSION pg_buffercache",
    "CREATE EXTENSION pg_prewarm",
    "CREATE TABLE t (id int, rnd int, m int, pad text) WITH (fillfactor = 10)",
    f"INSERT INTO t SELECT g, (g::bigint * 7919) % {TABLE_BLOCKS}, g % 10, repeat('x', 1000)"
    f" FROM generate_series(0, {TABLE_BLOCKS - 1}) g",
    "CREATE INDEX ON t (id)",
    "CREATE INDEX ON t (rnd)",
    "CREATE INDEX ON t (m)",
    # Every table, so that no later query dirties a catalog page by setting hint bits.
    "VACUUM (FREEZE, ANALYZE)",
)

_LARGE_FILE_BYTES = 128 * 1024


def copy_template(build: Build, pgdata: Path) -> None:
    template = cached(
        f"template-{build.name}",
        (build.fingerprint, _INITDB_OPTIONS, _STATEMENTS),
        lambda directory: _create(build, directory),
    )
    # A hole would be read without reaching the device.
    run("cp", "--archive", "--sparse=never", template / "data", pgdata)
    # Left dirty, the copy would be written back in the middle of someone's direct read.
    run("sync", *(file for file in pgdata.glob("base/*/*")
                  if file.stat().st_size >= _LARGE_FILE_BYTES))


def _create(build: Build, destination: Path) -> None:
    with CleanupStack() as cleanup:
        directory = cleanup.make_directory()
        pgdata = directory / "data"
        os.chown(directory, build.account.pw_uid, build.account.pw_gid)
        run(*build.argv(directory, "initdb", *_INITDB_OPTIONS, pgdata))

        server = Server(build, directory, {"fsync": False, "autovacuum": False})
        cleanup.callback(server.stop, checkpoint=False)
        with Session(conninfo(directory)) as session:
            for statement in _STATEMENTS:
                session.run(statement)
        server.stop(checkpoint=True)

        # Old WAL would only slow every copy down.
        run(*build.argv(directory, "pg_resetwal", pgdata))
        run("mv", pgdata, destination)
