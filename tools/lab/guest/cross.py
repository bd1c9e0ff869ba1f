"""Builds pgiotop for another architecture, against Debian 12's libraries."""

import os
from pathlib import Path

from ..cache import cached
from ..commands import run
from ..debian import unpack_packages
from .kernels import Architecture

_SOURCE = Path(__file__).resolve().parents[3]
_PACKAGES = (
    "libc6-dev", "libgcc-12-dev", "libbpf-dev", "libelf-dev", "libdw-dev", "libzstd-dev",
    "libjansson-dev", "libpq-dev", "libpg-query-dev", "libprotobuf-c-dev", "libncurses-dev",
    "uthash-dev",
)


def sysroot_for(architecture: Architecture) -> Path:
    def fill(root: Path) -> None:
        unpack_packages(root, "bookworm", _PACKAGES, architecture.name)
        for link in filter(Path.is_symlink, root.glob(f"**/lib/{architecture.triplet}/*")):
            if (target := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))

    return cached(f"sysroot-{architecture.name}", _PACKAGES, fill)


def cross_build(architecture: Architecture, directory: Path) -> Path:
    """Returns the program."""
    root, triplet = sysroot_for(architecture), architecture.triplet
    run(
        "nice", "-n", "10", "make", "-C", _SOURCE, f"BUILD={directory}", "WERROR=-Werror",
        f"CC=clang --target={triplet} --sysroot={root}", "CFLAGS=-O2", "LDFLAGS=-fuse-ld=lld",
        f"PKG_CONFIG=PKG_CONFIG_SYSROOT_DIR={root}"
        f" PKG_CONFIG_LIBDIR={root}/usr/lib/{triplet}/pkgconfig pkg-config",
    )
    return directory / "pgiotop"
