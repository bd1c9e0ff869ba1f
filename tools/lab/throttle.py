"""A steady, slow disk for chosen processes, made with a cgroup of our own."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .cleanup import CleanupStack
from .commands import LabError

_V1_HIERARCHY = Path("/sys/fs/cgroup/blkio")
_V2_HIERARCHY = Path("/sys/fs/cgroup")


@contextmanager
def throttle_reads(
    path: Path, pids: Sequence[int], *, iops: int | None = None, bytes_per_s: int | None = None
) -> Iterator[None]:
    """Limits the processes' combined reads, and their new children's, from the disk under path."""
    disk = _disk_number(path)
    is_v1 = _V1_HIERARCHY.exists()
    hierarchy = _V1_HIERARCHY if is_v1 else _V2_HIERARCHY
    if not is_v1:
        _enable_io_controller()
    homes = {}
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            homes[pid] = hierarchy / _cgroup_of(pid, "blkio" if is_v1 else "")

    with CleanupStack() as cleanup:
        group = Path(tempfile.mkdtemp(prefix="pgiotop-lab-", dir=hierarchy))
        cleanup.callback(_dissolve, group, homes)
        set_limits = _set_v1_limits if is_v1 else _set_v2_limits
        set_limits(group, disk, iops, bytes_per_s)
        # Reads already queued would otherwise still trickle out at the old rate.
        cleanup.callback(set_limits, group, disk, None, None)
        for pid in homes:
            _move(pid, group)
        yield


def _disk_number(path: Path) -> str:
    """Limits apply to whole disks, not partitions."""
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    if not device.exists():
        raise LabError(f"{path} is not on a block device, so its reads cannot be throttled")
    disk = device.parent if (device / "partition").exists() else device
    return (disk / "dev").read_text().strip()


def _enable_io_controller() -> None:
    try:
        (_V2_HIERARCHY / "cgroup.subtree_control").write_text("+io")
    except OSError as error:
        raise LabError(f"the io cgroup controller is not available: {error}") from None


def _set_v1_limits(group: Path, disk: str, iops: int | None, bytes_per_s: int | None) -> None:
    (group / "blkio.throttle.read_iops_device").write_text(f"{disk} {iops or 0}")
    (group / "blkio.throttle.read_bps_device").write_text(f"{disk} {bytes_per_s or 0}")


def _set_v2_limits(group: Path, disk: str, iops: int | None, bytes_per_s: int | None) -> None:
    (group / "io.max").write_text(f"{disk} riops={iops or 'max'} rbps={bytes_per_s or 'max'}")


def _cgroup_of(pid: int, controller: str) -> str:
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    paths = dict(line.split(":", 2)[1:] for line in lines)
    return paths[controller].lstrip("/")


def _move(pid: int, group: Path) -> None:
    with suppress(ProcessLookupError):
        (group / "cgroup.procs").write_text(str(pid))


def _dissolve(group: Path, homes: dict[int, Path]) -> None:
    """Processes born in the group go where the first one came from."""
    first_home = next(iter(homes.values()), group.parent)
    # A process that is exiting cannot be moved, only waited for.
    while pids := [int(pid) for pid in (group / "cgroup.procs").read_text().split()]:
        for pid in pids:
            _move(pid, homes.get(pid, first_home))
        time.sleep(0.01)
    group.rmdir()
