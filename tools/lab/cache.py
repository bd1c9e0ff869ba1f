"""Directories that are slow to make, kept between runs."""

import fcntl
import hashlib
import os
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from .commands import LabError

CACHE_DIRECTORY = Path(os.environ.get("PGIOTOP_LAB_CACHE", "/var/cache/pgiotop-lab")).resolve()


def cached(name: str, recipe: object, fill: Callable[[Path], None]) -> Path:
    """Returns the directory that `fill` filled, calling it only if `recipe` is new.

    The directory appears whole or not at all, and concurrent callers wait for the first.
    """
    digest = hashlib.sha256(repr(recipe).encode()).hexdigest()[:8]
    directory = CACHE_DIRECTORY / f"{name}-{digest}"
    if os.geteuid() != 0:
        raise LabError("throwaway servers need root; run this with sudo")
    if directory.exists():
        return directory

    CACHE_DIRECTORY.mkdir(parents=True, exist_ok=True)
    with open(CACHE_DIRECTORY / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            print(f"lab: making {directory} (first use only)", file=sys.stderr)
            partial = CACHE_DIRECTORY / f"{name}.partial"
            if partial.exists():
                shutil.rmtree(partial)
            partial.mkdir()
            fill(partial)
            partial.rename(directory)
    return directory
