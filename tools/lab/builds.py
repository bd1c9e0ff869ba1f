"""The PostgreSQL builds that a cluster can run."""

import os
import pwd
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from .cache import cached
from .commands import Argument, LabError, run
from .debian import debian_root

_ENTER_ROOT = Path(__file__).with_name("enter-root")
_COMPILE_PATCHED = Path(__file__).with_name("compile-patched.sh")


@dataclass(frozen=True)
class Build:
    name: str
    major: int
    root: Path | None  # None for a build installed on the host
    bindir: Path  # as the server sees it
    server_includedir: Path  # likewise
    has_io_uring: bool

    def host_path(self, path: Path) -> Path:
        return self.root / path.relative_to("/") if self.root else path

    @property
    def postgres(self) -> Path:
        """The server's executable, as the host sees it."""
        return self.host_path(self.bindir / "postgres")

    @property
    def fingerprint(self) -> tuple[str, int]:
        """Changes whenever the server is rebuilt."""
        return str(self.postgres), self.postgres.stat().st_mtime_ns

    @property
    def account(self) -> pwd.struct_passwd:
        """Who runs the server. A developer's own build may be readable by nobody else."""
        owner = self.postgres.stat().st_uid
        return pwd.getpwuid(owner) if owner != 0 else pwd.getpwnam("nobody")

    def argv(
        self, directory: Path, program: str, *arguments: Argument, own_pid_namespace: bool = False
    ) -> list[str]:
        """Runs one of the build's programs, unprivileged, in a directory that it can reach."""
        # The parent-death signal stops a server even if this process is killed outright.
        words: list[Argument] = ["setpriv", "--pdeathsig=KILL", "unshare", "--mount"]
        if own_pid_namespace:
            words += ["--pid", "--fork", "--mount-proc"]
        if self.root:
            words += [_ENTER_ROOT, self.root, directory]
        else:
            words += ["env", f"--chdir={directory}"]
        words += [
            "setpriv", f"--reuid={self.account.pw_uid}", f"--regid={self.account.pw_gid}",
            "--clear-groups", "--pdeathsig=QUIT", "env", "--ignore-environment",
            self.bindir / program, *arguments,
        ]
        return [str(word) for word in words]


def _packaged(major: int, *suites: str) -> Build:
    packages = [f"postgresql-{major}"]
    if "experimental" in suites:
        # apt upgrades nothing to experimental unless told to.
        packages.append("libpq5/experimental")
    # The headers' package depends on all of LLVM, so it is unpacked and not installed.
    unpack_headers = (
        f"cd /tmp; apt-get download postgresql-server-dev-{major}; dpkg -x ./*.deb /; rm ./*.deb"
    )
    return Build(
        name=str(major),
        major=major,
        root=debian_root(f"root-{major}", suites, packages, unpack_headers),
        bindir=Path(f"/usr/lib/postgresql/{major}/bin"),
        server_includedir=Path(f"/usr/include/postgresql/{major}/server"),
        has_io_uring=major >= 18,
    )


def _patched() -> Build:
    tools = ["gcc", "libc6-dev", "make", "bison", "flex", "perl", "pkgconf", "bzip2",
             "liburing-dev", "systemtap-sdt-dev"]
    return Build(
        name="18-patched",
        major=18,
        root=debian_root("root-18-patched", ["sid"], tools, _COMPILE_PATCHED.read_text()),
        bindir=Path("/usr/local/pgsql/bin"),
        server_includedir=Path("/usr/local/pgsql/include/server"),
        has_io_uring=True,
    )


def _objcopied(name: str, original: Build, objcopy_option: str, source: str = "postgres") -> Build:
    def copy(root: Path) -> None:
        run("cp", "--archive", "--link", f"{original.root}/.", root)
        postgres = replace(original, root=root).postgres
        postgres.unlink()
        run("objcopy", objcopy_option, original.postgres.with_name(source), postgres)

    root = cached(f"root-{name}", (original.fingerprint, objcopy_option), copy)
    return replace(original, name=name, root=root)


def _from_pg_config() -> Build:
    pg_config = os.environ.get("PG_CONFIG")
    if not pg_config:
        raise LabError("set PG_CONFIG to the pg_config of the build to use")
    bindir, includedir = run(pg_config, "--bindir", "--includedir-server").splitlines()
    header = Path(includedir, "pg_config.h")
    if not header.exists() or not Path(bindir, "postgres").exists():
        raise LabError(f"{pg_config} names a build with no server or no server headers installed")
    defines = dict(re.findall(r"^#define (\w+) (.*)", header.read_text(), re.MULTILINE))
    return Build(
        name="pg_config",
        major=int(defines["PG_VERSION_NUM"]) // 10000,
        root=None,
        bindir=Path(bindir),
        server_includedir=Path(includedir),
        has_io_uring="USE_LIBURING" in defines,
    )


_RECIPES: dict[str, Callable[[], Build]] = {
    "15": lambda: _packaged(15, "bookworm"),
    "17": lambda: _packaged(17, "trixie"),
    "18": lambda: _packaged(18, "sid"),
    "19": lambda: _packaged(19, "sid", "experimental"),
    "18-no-usdt": lambda: _objcopied(
        "18-no-usdt", get_build("18"), "--remove-section=.note.stapsdt"
    ),
    "18-patched": _patched,
    "18-patched-stripped": lambda: _objcopied("18-patched-stripped", _patched(), "--strip-all"),
    "18-patched-not-pie": lambda: _objcopied(
        "18-patched-not-pie", _patched(), "--compress-debug-sections", source="postgres-not-pie"
    ),
    "pg_config": _from_pg_config,
}

BUILD_NAMES = tuple(_RECIPES)


def get_build(name: str) -> Build:
    """Fetches or compiles the build on first use."""
    if name not in _RECIPES:
        raise LabError(f"no build is called {name!r}; choose from {', '.join(BUILD_NAMES)}")
    return _RECIPES[name]()
