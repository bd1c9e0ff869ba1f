"""What the lab needs from /proc."""

import os
from pathlib import Path

_CHUNK_BYTES = 1 << 20


def children_of(parent_pid: int) -> dict[int, int]:
    """Maps each child's PID in its own namespace to its PID here."""
    children = {}
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            lines = status.read_text(errors="replace").splitlines()
        except (FileNotFoundError, ProcessLookupError):
            continue
        fields = dict(line.split(":", 1) for line in lines)
        if int(fields["PPid"]) == parent_pid:
            children[int(fields["NSpid"].split()[-1])] = int(status.parent.name)
    return children


def fault_in_shared_memory(pid: int) -> None:
    """Takes, on the process's behalf, the page faults of a first touch of shared buffers."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            if line.endswith("/dev/zero (deleted)"):
                start, end = (int(address, 16) for address in line.split()[0].split("-"))
                for address in range(start, end, _CHUNK_BYTES):
                    os.pread(memory.fileno(), min(_CHUNK_BYTES, end - address), address)
