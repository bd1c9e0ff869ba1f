"""A bare Debian system to install things in, thrown away afterwards."""

from pathlib import Path

from .cleanup import CleanupStack
from .commands import run
from .debian import debian_root

_ENTER = """
root=$1 shared=$2
shift 2
mount --bind "$root" "$root"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount -t proc proc "$root/proc"
mkdir -p "$root$shared"
mount --bind "$shared" "$root$shared"
cp --remove-destination /etc/resolv.conf /etc/hosts "$root/etc"
exec chroot "$root" env --chdir="$shared" DEBIAN_FRONTEND=noninteractive "$@"
"""


class BareSystem:
    """A context manager. It sees the host's processes, and of its files only `shared`."""

    def __init__(self, suite: str, shared: Path) -> None:
        self._original = debian_root(f"bare-{suite}", [suite], ["apt"], "true")
        self.shared = shared

    def __enter__(self) -> "BareSystem":
        with CleanupStack() as cleanup:
            self._root = cleanup.make_directory() / "root"
            run("cp", "--archive", self._original, self._root)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def argv(self, script: str) -> list[str]:
        """Runs a script in `shared`. Words that are appended become $0, $1 and so on."""
        return ["nice", "-n", "10", "unshare", "--mount", "sh", "-ec", _ENTER, "sh",
                str(self._root), str(self.shared), "sh", "-ec", script]

    def run(self, script: str) -> str:
        return run(*self.argv(script))
