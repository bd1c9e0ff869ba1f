"""Debian's kernels, and the machines that QEMU emulates for them."""

import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from ..cache import cached
from ..cleanup import CleanupStack
from ..commands import run
from ..debian import unpack_packages


@dataclass(frozen=True)
class Architecture:
    name: str  # Debian's
    triplet: str
    loader: str
    emulator: tuple[str, ...]
    console: str


AMD64 = Architecture(
    "amd64", "x86_64-linux-gnu", "ld-linux-x86-64.so.2",
    ("qemu-system-x86_64", "-machine", "q35", "-cpu", "Westmere"), "ttyS0",
)
ARM64 = Architecture(
    "arm64", "aarch64-linux-gnu", "ld-linux-aarch64.so.1",
    ("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a72"), "ttyAMA0",
)

_MODULES = (
    "virtio_pci", "virtio_blk", "virtio_console", "ext4", "dm_mod", "dm_crypt", "crypto_null",
)


@dataclass(frozen=True)
class Kernel:
    suite: str
    architecture: Architecture = AMD64

    def fetch(self) -> Path:
        """A directory with `vmlinuz`, and `modules` whose names sort in the order of loading."""
        return cached(f"kernel-{self.suite}-{self.architecture.name}", _MODULES, self._fill)

    def _fill(self, directory: Path) -> None:
        with CleanupStack() as cleanup:
            root = cleanup.make_directory()
            machine = self.architecture.name
            unpack_packages(root, self.suite, [f"linux-image-cloud-{machine}"], machine)
            (tree,) = {path.resolve() for path in root.glob("**/lib/modules/[0-9]*")}
            images = [*root.glob("boot/vmlinuz-*"), *tree.glob("vmlinuz*")]
            shutil.copy(next(image for image in images if image.exists()), directory / "vmlinuz")
            _copy_modules(tree, directory / "modules")


def _copy_modules(tree: Path, destination: Path) -> None:
    prefix, release = tree.parents[2], tree.name
    run("depmod", "--basedir", prefix, release)
    commands = run("modprobe", "--config=/dev/null", "--dirname", prefix, "--set-version", release,
                   "--show-depends", "--all", *_MODULES).splitlines()
    files = dict.fromkeys(Path(line.split()[1]) for line in commands if line.startswith("insmod"))
    destination.mkdir()
    for position, file in enumerate(files):
        content = lzma.decompress(file.read_bytes()) if file.suffix == ".xz" else file.read_bytes()
        (destination / f"{position:02}-{file.name.removesuffix('.xz')}").write_bytes(content)
