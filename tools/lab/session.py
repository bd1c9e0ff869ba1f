"""One connection, and so one backend."""

import select
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psycopg2
import psycopg2.extensions

from .commands import LabError
from .workloads import Workload

Row = tuple[Any, ...]


@dataclass(frozen=True)
class ReadCounts:
    reads: int
    read_bytes: int

    def __sub__(self, earlier: "ReadCounts") -> "ReadCounts":
        return ReadCounts(self.reads - earlier.reads, self.read_bytes - earlier.read_bytes)


class Session:
    """Always in autocommit. `pid` is the backend's as seen from here, `inner_pid` its own."""

    def __init__(self, conninfo: str, host_pid: Callable[[int], int] = lambda pid: pid) -> None:
        # Asynchronous, so that statements can run in the background and Ctrl-C is heard.
        self._connection = psycopg2.connect(conninfo, async_=True)
        self._poll(block=True)
        self._cursor = self._connection.cursor()
        self.inner_pid: int = self._connection.get_backend_pid()
        self.pid = host_pid(self.inner_pid)

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        if not self._connection.closed and self._connection.isexecuting():
            self._connection.cancel()
        self._connection.close()

    def start(self, statement: str | Workload) -> None:
        """Sends the statement without waiting for it."""
        self._cursor.execute(self._sql_of(statement))

    def is_running(self) -> bool:
        return not self._poll(block=False)

    def wait(self) -> list[Row]:
        """Returns the rows of the statement last started, or raises its error."""
        self._poll(block=True)
        return list(self._cursor.fetchall()) if self._cursor.description else []

    def cancel(self) -> None:
        """Stops the statement last started, if it is still running."""
        self._connection.cancel()
        try:
            self._poll(block=True)
        except psycopg2.extensions.QueryCanceledError:
            pass

    def run(self, statement: str | Workload) -> list[Row]:
        self.start(statement)
        return self.wait()

    def value(self, statement: str | Workload) -> Any:
        return self.run(statement)[0][0]

    def explain(self, statement: str | Workload, options: str = "ANALYZE, BUFFERS") -> Any:
        """Returns the object that holds "Plan"."""
        all_options = f"{options}, FORMAT JSON" if options else "FORMAT JSON"
        return self.value(f"EXPLAIN ({all_options}) {self._sql_of(statement)}")[0]

    def set(self, **settings: object) -> None:
        self.run("; ".join(f"SET {name} = '{value}'" for name, value in settings.items()))

    def io(self) -> ReadCounts:
        """The server's own count of this backend's reads of relations so far."""
        if self._connection.server_version < 180000:
            raise LabError("I/O statistics by backend need PostgreSQL 18")
        # The first round may itself read the catalogs, which the second then includes.
        for _ in range(2):
            self.run("SELECT pg_stat_force_next_flush()")
            [(reads, read_bytes)] = self.run(
                "SELECT sum(reads), sum(read_bytes) FROM pg_stat_get_backend_io(pg_backend_pid())"
                " WHERE object IN ('relation', 'temp relation')"
            )
        return ReadCounts(int(reads), int(read_bytes))

    def _sql_of(self, statement: str | Workload) -> str:
        """A workload's planner settings stay in force afterwards."""
        if isinstance(statement, str):
            return statement
        if statement.settings:
            self.set(**statement.settings)
        return statement.sql

    def _poll(self, block: bool) -> bool:
        """Returns whether the connection is idle."""
        while (state := self._connection.poll()) != psycopg2.extensions.POLL_OK:
            poller = select.poll()
            wants_input = state == psycopg2.extensions.POLL_READ
            poller.register(self._connection, select.POLLIN if wants_input else select.POLLOUT)
            if not poller.poll(None if block else 0):
                return False
        return True
