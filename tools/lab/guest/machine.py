"""One boot of a kernel under QEMU's software emulation, with no network device."""

import shlex
import socket
import subprocess
from pathlib import Path

from ..cleanup import CleanupStack
from ..commands import ENVIRONMENT, LabError, last_lines
from ..server import Setting, conninfo
from ..session import Session
from .disks import data_disk, root_disk, write_initrd
from .kernels import Kernel

_REPLY_TIMEOUT_S = 600
_END_OF_REPLY = "end-of-reply "
_AS_SERVER = "setpriv --reuid=65534 --regid=65534 --clear-groups"

_SETTINGS: dict[str, Setting] = {
    "listen_addresses": "",
    "unix_socket_directories": "/tmp",
    "shared_buffers": "128MB",
    "max_connections": 10,
    "max_parallel_workers_per_gather": 0,
    "autovacuum": False,
    "jit": False,
    "fsync": False,
}


class Guest:
    """A context manager. What the guest writes to its disks is thrown away."""

    pgdata = "/data/data"

    def __init__(
        self, kernel: Kernel, program: Path, sysroot: Path = Path("/"), boot_options: str = ""
    ) -> None:
        self._kernel = kernel
        self._program = program
        self._sysroot = sysroot
        self._boot_options = boot_options
        self._session: Session | None = None
        self._server_setup: object = None

    def __enter__(self) -> "Guest":
        self._cleanup = CleanupStack()
        try:
            self._directory = self._cleanup.make_directory()
            write_initrd(self._directory / "initrd", self._kernel, self._program, self._sysroot)
            self._boot()
            self.release = self.run("uname -r")
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    @property
    def console(self) -> str:
        return (self._directory / "console").read_text(errors="replace")

    def run(self, command: str, status: int = 0) -> str:
        """Returns what the command wrote, errors included. One shell runs them all."""
        lines = []
        try:
            self._shell.write(f"{{ {command}\n}} </dev/null; printf '\\n{_END_OF_REPLY}%d\\n' $?\n")
            self._shell.flush()
            while not (line := self._shell.readline()).startswith(_END_OF_REPLY):
                if not line:
                    raise ConnectionResetError("it has stopped")
                lines.append(line)
        except OSError as error:
            raise LabError(f"the guest is silent: {error}\n{last_lines(self.console)}") from None
        output = "".join(lines).strip()
        if (actual := int(line.removeprefix(_END_OF_REPLY))) != status:
            raise LabError(f"{command} ended with {actual}:\n{last_lines(output)}")
        return output

    def serve(self, target: str = "", **settings: Setting) -> Session:
        """Connects to a server with these settings, which is restarted if it has others.

        `target` is a device-mapper target for its disk, in which {disk} is the device below.
        """
        if self._session and self._server_setup == (target, settings):
            return self._session
        self._stop_server()
        disk = "/dev/vdb"
        if target:
            table = f"0 $(cat /sys/block/vdb/size) {target.format(disk=disk)}"
            self.run(f'dmsetup create --noudevsync data --table "{table}" && dmsetup mknodes')
            disk = "/dev/mapper/data"
        lines = "".join(f"{name} = '{value}'\n" for name, value in (_SETTINGS | settings).items())
        self.run(
            f"mount -t ext4 {disk} /data && printf %s {shlex.quote(lines)}"
            f" >{self.pgdata}/postgresql.conf && {_AS_SERVER} pg_ctl start -D {self.pgdata}"
            " -t 300 -l /tmp/server.log 3<&- || { cat /tmp/server.log; false; }"
        )
        self.run("socat -t0 FD:3 UNIX-CONNECT:/tmp/.s.PGSQL.5432 &")
        self._session = Session(conninfo(self._directory))
        self._server_setup = (target, settings)
        return self._session

    def _stop_server(self) -> None:
        if not self._session:
            return
        self._session.close()
        self._session = None
        self.run(f"wait; {_AS_SERVER} pg_ctl stop -D {self.pgdata} -t 300")
        # The postmaster holds its directory for a moment after pg_ctl has returned.
        self.run("until umount /data; do sleep 0.1; done; dmsetup remove_all --noudevsync")

    def _boot(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs, open(self._directory / "console", "w") as console:
            emulator = subprocess.Popen(
                self._emulator_argv(theirs.fileno()), pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL, stdout=console, stderr=console,
                env={**ENVIRONMENT, "TMPDIR": str(self._directory)},
            )
            self._cleanup.callback(emulator.wait)
            self._cleanup.callback(emulator.kill)
            ours.settimeout(_REPLY_TIMEOUT_S)
            self._shell = self._cleanup.enter_context(ours.makefile("rw", errors="replace"))
            # What is sent before the guest has opened the port would be dropped.
            if not self._shell.readline():
                raise LabError(f"the guest did not boot:\n{last_lines(self.console)}")

    def _emulator_argv(self, shell_fd: int) -> list[str]:
        architecture = self._kernel.architecture
        options = f"console={architecture.console} quiet panic=-1 mitigations=off"
        argv = [
            "setpriv", "--pdeathsig=KILL", "nice", "-n", "10", *architecture.emulator,
            # With a thread for each processor, QEMU before 10 can miss the kernel's code patching.
            "-accel", "tcg,thread=single", "-smp", "2", "-m", "1G",
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", str(self._kernel.fetch() / "vmlinuz"),
            "-initrd", str(self._directory / "initrd"),
            "-append", f"{options} {self._boot_options}",
            "-device", "virtio-serial-pci",
            "-chardev", f"socket,id=shell,fd={shell_fd}",
            "-device", "virtserialport,chardev=shell,nr=1",
            "-chardev", f"socket,id=sql,path={self._directory}/.s.PGSQL.5432,server=on,wait=off",
            "-device", "virtconsole,chardev=sql,nr=0",
        ]
        for image in (root_disk(architecture) / "image", data_disk()):
            argv += ["-drive", f"file={image},format=raw,if=virtio,snapshot=on"]
        return argv
