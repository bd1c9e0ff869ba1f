"""A throwaway cluster, and the state of its caches."""

import os
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from .builds import Build, get_build
from .cleanup import SCRATCH_DIRECTORY, CleanupStack
from .extension import install_extension
from .processes import children_of, fault_in_shared_memory
from .server import Server, Setting, conninfo
from .session import Session
from .template import copy_template
from .throttle import throttle_reads
from .workloads import Workload


def _default_settings(build: Build) -> dict[str, Setting]:
    settings: dict[str, Setting] = {
        # With less, the limit on pins and not effective_io_concurrency bounds a scan's depth.
        "shared_buffers": "1GB",
        "track_io_timing": True,
        "autovacuum": False,
        "jit": False,
        "max_parallel_workers_per_gather": 0,
        "synchronize_seqscans": False,
    }
    if build.major >= 18:
        settings["io_method"] = "io_uring" if build.has_io_uring else "worker"
        settings["debug_io_direct"] = "data"
    return settings


class Cluster:
    """A context manager for a server that holds table t and leaves nothing behind."""

    def __init__(
        self,
        build: str | Build = "18",
        settings: Mapping[str, Setting] | None = None,
        *,
        parent: Path = SCRATCH_DIRECTORY,
        own_pid_namespace: bool = False,
    ) -> None:
        self.build = get_build(build) if isinstance(build, str) else build
        self.settings = {**_default_settings(self.build), **(settings or {})}
        self.is_reconfigured = False
        self._parent = parent
        self._own_pid_namespace = own_pid_namespace
        self._sessions: list[Session] = []

    def __enter__(self) -> "Cluster":
        self._cleanup = CleanupStack()
        try:
            self.directory = self._cleanup.make_directory(self._parent)
            self.pgdata = self.directory / "data"
            self.conninfo = conninfo(self.directory)
            os.chown(self.directory, self.build.account.pw_uid, self.build.account.pw_gid)
            copy_template(self.build, self.pgdata)
            self._start()
            self._cleanup.callback(self.stop, checkpoint=False)
            if self.build.major >= 18:
                with self.connect() as session:
                    install_extension(self.build, self.directory, session)
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._cleanup.close()

    @property
    def pid(self) -> int:
        """The postmaster's, as seen from here."""
        return self._server.pid

    @property
    def is_running(self) -> bool:
        return self._server.is_running

    def pids(self) -> list[int]:
        return [self.pid, *children_of(self.pid).values()]

    def connect(self, **settings: Setting) -> Session:
        session = Session(self.conninfo, self._server.host_pid)
        self._sessions.append(session)
        if settings:
            session.set(**settings)
        return session

    def close_sessions(self) -> None:
        while self._sessions:
            self._sessions.pop().close()

    def stop(self, checkpoint: bool = True) -> None:
        """Without a checkpoint, the next start replays WAL."""
        try:
            self.close_sessions()
        finally:
            self._server.stop(checkpoint)

    def restart(self, **settings: Setting) -> None:
        """Ends every session and changes `pid`."""
        self.stop()
        self.settings.update(settings)
        self.is_reconfigured |= bool(settings)
        self._start()

    def psql(self, *arguments: str) -> list[str]:
        """A command line. Any file that it names must be inside `directory`."""
        return self.build.argv(
            self.directory, "psql", "-X", "-v", "ON_ERROR_STOP=1", *arguments, self.conninfo
        )

    def pgbench(self, *arguments: str, script: str) -> list[str]:
        """A command line that runs the script's text."""
        file = self.directory / f"script-{len(list(self.directory.glob('script-*')))}.sql"
        file.write_text(script + "\n")
        file.chmod(0o644)
        return self.build.argv(
            self.directory, "pgbench", "--no-vacuum", "-f", file, *arguments, self.conninfo
        )

    def evict(self, relation: str = "t") -> None:
        """Removes a relation from shared buffers. Before PostgreSQL 17 that takes a restart."""
        if self.build.major < 17:
            self.restart()
            return
        with self.connect() as session:
            if self.build.major >= 18:
                session.run(f"SELECT pg_buffercache_evict_relation('{relation}')")
            else:
                session.run(
                    "SELECT count(pg_buffercache_evict(bufferid)) FROM pg_buffercache"
                    f" WHERE relfilenode = pg_relation_filenode('{relation}')"
                )

    def relation_files(self, relation: str = "t") -> list[Path]:
        """The segments of the main fork."""
        with self.connect() as session:
            first = self.pgdata / str(session.value(f"SELECT pg_relation_filepath('{relation}')"))
        return [first, *sorted(first.parent.glob(f"{first.name}.*"))]

    def drop_os_cache(self, relation: str = "t") -> None:
        """Removes a relation, and nothing else, from the page cache."""
        for path in self.relation_files(relation):
            with open(path, "rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    def warm_up(self, session: Session, workload: str | Workload) -> None:
        """Pays a backend's one-off costs, which would distort a timing. Evict afterwards."""
        workers = session.run("SELECT pid FROM pg_stat_activity WHERE backend_type = 'io worker'")
        for pid in [session.pid, *(self._server.host_pid(pid) for pid, in workers)]:
            fault_in_shared_memory(pid)
        session.run(workload)

    def throttle(
        self, *, iops: int | None = None, bytes_per_s: int | None = None
    ) -> AbstractContextManager[None]:
        """Limits the reads of the whole cluster, I/O workers and later backends included."""
        return throttle_reads(self.pgdata, self.pids(), iops=iops, bytes_per_s=bytes_per_s)

    def _start(self) -> None:
        self._server = Server(self.build, self.directory, self.settings, self._own_pid_namespace)
