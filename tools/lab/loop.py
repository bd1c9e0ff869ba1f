"""A disk that nothing else uses, so that its counters can be checked against ours."""

from dataclasses import dataclass
from pathlib import Path

from .cleanup import CleanupStack
from .commands import run

_SECTOR_BYTES = 512


@dataclass(frozen=True)
class DiskCounters:
    reads: int
    read_merges: int
    read_bytes: int

    def __sub__(self, earlier: "DiskCounters") -> "DiskCounters":
        return DiskCounters(
            self.reads - earlier.reads,
            self.read_merges - earlier.read_merges,
            self.read_bytes - earlier.read_bytes,
        )


class LoopDisk:
    """A context manager for an ext4 file system at `mount_point`, on loop device `device`."""

    def __init__(
        self, size_bytes: int = 1 << 30, *, partitioned: bool = False, direct_io: bool = True
    ) -> None:
        self._size_bytes = size_bytes
        self._partitioned = partitioned
        self._direct_io = direct_io

    def __enter__(self) -> "LoopDisk":
        self._cleanup = CleanupStack()
        try:
            directory = self._cleanup.make_directory()
            directory.chmod(0o755)
            self._mount(self._attach(directory / "image"), directory / "mount")
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def counters(self) -> DiskCounters:
        fields = Path("/sys/block", self.device.name, "stat").read_text().split()
        reads, read_merges, read_sectors = (int(field) for field in fields[:3])
        return DiskCounters(reads, read_merges, read_sectors * _SECTOR_BYTES)

    def _attach(self, image: Path) -> Path:
        """Returns the device that is to hold the file system."""
        run("fallocate", f"--length={self._size_bytes}", image)
        if self._partitioned:
            run("sfdisk", image, stdin="type=linux\n")
        self.device = Path(run(
            "losetup", "--find", "--show", "--partscan", f"--sector-size={_SECTOR_BYTES}",
            f"--direct-io={'on' if self._direct_io else 'off'}", image,
        ))
        self._cleanup.callback(run, "losetup", "--detach", self.device)
        if not self._partitioned:
            return self.device
        # The kernel may have been built without a parser for the partition table.
        run("partx", "--update", self.device)
        return Path(f"{self.device}p1")

    def _mount(self, device: Path, mount_point: Path) -> None:
        # Lazy initialisation, and the prefetch of bitmaps, would use the disk in the background.
        run("mkfs.ext4", "-q", "-b", "4096", "-O", "^has_journal",
            "-E", "lazy_itable_init=0,nodiscard", device)
        mount_point.mkdir()
        run("mount", "-o", "no_prefetch_block_bitmaps", device, mount_point)
        self._cleanup.callback(run, "umount", mount_point)
        self.mount_point = mount_point
