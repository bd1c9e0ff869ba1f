"""Compiling tools/extension for a build, and adding it to a cluster."""

import shutil
from pathlib import Path

from .builds import Build
from .cache import cached
from .commands import run
from .session import Session

_SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent / "extension"
_LIBRARY = "stream_scan.so"
_FLAGS = ("-shared", "-fPIC", "-O2", "-g", "-Wall", "-fwrapv", "-fno-strict-aliasing",
          "-D_GNU_SOURCE")


def install_extension(build: Build, directory: Path, session: Session) -> None:
    """Touches only the cluster's directory, never the build's installation."""
    library = directory / _LIBRARY
    shutil.copyfile(_compiled(build), library)
    library.chmod(0o644)
    definition = (_SOURCE_DIRECTORY / "stream_scan.sql").read_text()
    session.run(definition.replace("MODULE_PATHNAME", str(library)))


def _compiled(build: Build) -> Path:
    def compile_into(output: Path) -> None:
        run("gcc", *_FLAGS, "-isystem", build.host_path(build.server_includedir),
            "-o", output / _LIBRARY, *_SOURCE_DIRECTORY.glob("*.c"))

    sources = [file.read_text() for file in sorted(_SOURCE_DIRECTORY.glob("*.[ch]"))]
    recipe = (build.fingerprint, _FLAGS, sources)
    return cached(f"extension-{build.name}", recipe, compile_into) / _LIBRARY
