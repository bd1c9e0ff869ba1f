"""What a guest boots from: a root with PostgreSQL 18, a data directory and an initial RAM disk."""

import re
import shutil
from pathlib import Path

from ..builds import get_build
from ..cache import cached
from ..cleanup import CleanupStack
from ..cluster import Cluster
from ..commands import run
from ..debian import unpack_packages
from .kernels import Architecture, Kernel

GUEST_TABLE_BLOCKS = 1_000

_INIT = Path(__file__).with_name("init")
_PACKAGES = ("postgresql-18", "busybox-static", "dmsetup", "socat", "util-linux", "dash",
             "coreutils", "sed")


def _make_image(tree: Path, image: Path, size: str) -> None:
    run("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal", "-d", tree, image, size)


def root_disk(architecture: Architecture) -> Path:
    """A directory with `image` and `busybox`."""

    def fill(directory: Path) -> None:
        with CleanupStack() as cleanup:
            root = cleanup.make_directory()
            unpack_packages(root, "sid", _PACKAGES, architecture.name)
            root.chmod(0o755)
            (root / "etc/passwd").write_text("root:x:0:0::/:\nnobody:x:65534:65534::/:\n")
            for name in ("bin", "sbin", "lib", "lib64"):
                if not (root / name).exists():
                    (root / name).symlink_to(f"usr/{name}")
            shutil.copy(root / "usr/bin/busybox", directory)
            _make_image(root, directory / "image", "1G")

    return cached(f"guest-root-{architecture.name}", _PACKAGES, fill)


def data_disk() -> Path:
    """The lab's usual cluster with a smaller table t. Both architectures can read it."""
    build = get_build("18")

    def fill(directory: Path) -> None:
        with Cluster(build) as cluster:
            session = cluster.connect()
            session.run(f"DELETE FROM t WHERE id >= {GUEST_TABLE_BLOCKS}")
            session.run("VACUUM (FULL) t")
            session.run("VACUUM (FREEZE, ANALYZE)")
            cluster.stop()
            run(*build.argv(cluster.directory, "pg_resetwal", cluster.pgdata))
            _make_image(cluster.directory, directory / "image", "256M")

    return cached("guest-data", (build.fingerprint, GUEST_TABLE_BLOCKS), fill) / "image"


def write_initrd(initrd: Path, kernel: Kernel, program: Path, sysroot: Path) -> None:
    """It holds the program with the libraries that it was built against."""
    architecture = kernel.architecture
    tree = initrd.with_suffix(".tree")
    shutil.copytree(kernel.fetch() / "modules", tree / "modules")
    shutil.copy(root_disk(architecture) / "busybox", tree)
    shutil.copy(_INIT, tree)

    shipped = tree / "pgiotop"
    shipped.mkdir()
    shutil.copy(program, shipped / "pgiotop")
    directories = [sysroot / prefix / architecture.triplet for prefix in ("usr/lib", "lib")]
    _copy_libraries(program, directories, shipped)
    (shipped / "loader").symlink_to(architecture.loader)
    run("sh", "-c", 'cd "$1" && find . | cpio --quiet -o -H newc >"$2"', "sh", tree, initrd)


def _copy_libraries(binary: Path, directories: list[Path], destination: Path) -> None:
    for name in re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", binary)):
        if not (destination / name).exists():
            library = next(path / name for path in directories if (path / name).exists())
            shutil.copy(library, destination / name)
            _copy_libraries(library, directories, destination)
