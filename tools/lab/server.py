"""One run of a postmaster over DIRECTORY/data, listening only on a socket in DIRECTORY."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from .builds import Build
from .commands import ENVIRONMENT, LabError, last_lines
from .processes import children_of

Setting = str | int | float | bool

_PORT = 5432
_START_TIMEOUT_S = 120
_STATUS_LINE_INDEX = 7  # in postmaster.pid


def conninfo(directory: Path) -> str:
    return f"host='{directory}' port={_PORT} user=postgres dbname=postgres"


class Server:
    def __init__(
        self,
        build: Build,
        directory: Path,
        settings: Mapping[str, Setting],
        own_pid_namespace: bool = False,
    ) -> None:
        self._pgdata = directory / "data"
        self._log = directory / "server.log"
        self._own_pid_namespace = own_pid_namespace
        self._write_settings(
            {**settings, "listen_addresses": "", "port": _PORT,
             "unix_socket_directories": str(directory)}
        )
        argv = build.argv(
            directory, "postgres", "-D", self._pgdata, own_pid_namespace=own_pid_namespace
        )
        with open(self._log, "a") as log:
            # In a session of its own, so that Ctrl-C reaches only us and we choose the order.
            self._process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=ENVIRONMENT,
                start_new_session=True,
            )
        try:
            self._wait_until_ready()
        except BaseException:
            self._process.kill()
            self._process.wait()
            raise
        self.pid = children_of(self._process.pid)[1] if own_pid_namespace else self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def host_pid(self, backend_pid: int) -> int:
        return children_of(self.pid)[backend_pid] if self._own_pid_namespace else backend_pid

    def stop(self, checkpoint: bool) -> None:
        if self.is_running:
            with suppress(ProcessLookupError):
                os.kill(self.pid, signal.SIGINT if checkpoint else signal.SIGQUIT)
        self._process.wait()

    def _write_settings(self, settings: Mapping[str, Setting]) -> None:
        # A file and not -c options, which ALTER SYSTEM could not override.
        with open(self._pgdata / "postgresql.conf", "w") as file:
            for name, value in settings.items():
                escaped = str(value).replace("'", "''")
                print(f"{name} = '{escaped}'", file=file)

    def _wait_until_ready(self) -> None:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while self.is_running and time.monotonic() < deadline:
            with suppress(FileNotFoundError, IndexError):
                lines = (self._pgdata / "postmaster.pid").read_text().splitlines()
                if lines[_STATUS_LINE_INDEX].strip() == "ready":
                    return
            time.sleep(0.01)
        raise LabError(f"PostgreSQL did not start:\n{last_lines(self._log.read_text())}")
