"""Private Debian roots, so that no server is ever installed on the host."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from .cache import cached
from .commands import LabError, run

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"

# Otherwise installing a server would also run initdb.
_NO_MAIN_CLUSTER = (
    'mkdir -p "$1/etc/postgresql-common/createcluster.d" && '
    'echo "create_main_cluster = false" >"$1/etc/postgresql-common/createcluster.d/lab.conf"'
)


def debian_root(
    name: str, suites: Sequence[str], packages: Sequence[str], script: str
) -> Path:
    """A root of the first suite, drawing on the others, in which `script` has been run."""

    def bootstrap(root: Path) -> None:
        _mmdebstrap(
            root, suites, packages, "--variant=apt", f"--setup-hook={_NO_MAIN_CLUSTER}",
            f'--customize-hook=chroot "$1" sh -ec {shlex.quote(script)}',
        )

    return cached(name, (suites, packages, script), bootstrap)


def unpack_packages(root: Path, suite: str, packages: Sequence[str], architecture: str) -> None:
    """With their dependencies. Nothing in them is run, so any architecture will do."""
    _mmdebstrap(root, [suite], packages, "--variant=extract", f"--architectures={architecture}")


def _mmdebstrap(root: Path, suites: Sequence[str], packages: Sequence[str], *options: str) -> None:
    mirror = _host_mirror()
    # In a mount namespace, an interrupted run cannot leave /dev mounted inside the cache.
    run(
        "unshare", "--mount", "mmdebstrap", f"--keyring={_KEYRING}", *options,
        f"--include={','.join(packages)}",
        *(f"--aptopt={option}" for option in _host_apt_options()),
        suites[0], root, *(f"deb {mirror} {suite} main" for suite in suites),
    )


def _host_mirror() -> str:
    mirrors = run(
        "apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian", "Component: main"
    ).split()
    if not mirrors:
        raise LabError("apt knows no Debian mirror; run apt-get update, or set PG_CONFIG")
    return mirrors[0]


def _host_apt_options() -> list[str]:
    """A caching mirror may need the host's proxy, and its index may be past its date."""
    prefixes = ("Acquire::Check-", "Acquire::http::Proxy", "Acquire::https::Proxy")
    return [line for line in run("apt-config", "dump").splitlines() if line.startswith(prefixes)]
