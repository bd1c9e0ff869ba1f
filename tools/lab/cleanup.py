"""Undoing set-up even when the program is told to stop."""

import signal
import tempfile
from contextlib import ExitStack
from pathlib import Path
from shutil import rmtree
from typing import Any

# /tmp is often tmpfs, which has no device to observe.
SCRATCH_DIRECTORY = Path("/var/tmp")

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class CleanupStack(ExitStack):
    """An ExitStack that SIGTERM and SIGHUP unwind as Ctrl-C does, and that none can cut short."""

    def __init__(self) -> None:
        super().__init__()
        for number in _STOP_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)

    def __exit__(self, *exception: Any) -> bool:
        previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, _STOP_SIGNALS)
        try:
            return super().__exit__(*exception)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)

    def make_directory(self, parent: Path = SCRATCH_DIRECTORY) -> Path:
        directory = Path(tempfile.mkdtemp(prefix="pgiotop-lab-", dir=parent)).resolve()
        self.callback(rmtree, directory)
        return directory
