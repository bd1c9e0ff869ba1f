"""Writes captures record by record, following docs/capture-format.md. Times are in seconds."""

import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

(WINDOW, SERVER, TICK, LOSS, SAMPLE, STATEMENT_TEXT, RELATION_NAME, READ_ADVISED, READ_SUBMITTED,
 READ_STARTED, READ_DONE, SLEEP, WAKE, DEVICE_READ, BUFFER_HIT) = range(1, 16)
SYNCHRONOUS, QUEUED, DIRECT, TEMPORARY, FROM_OS_CACHE = 1, 2, 4, 8, 16
IN_READ_CALL, IN_SUBMISSION, ON_OWN_RING, ON_COMPLETION, ON_OTHERS_READ = range(5)
STARTING_READ, AFTER_HITS, IN_MAINTENANCE = 1, 2, 4
NEW_STATEMENT, ACTIVE, EXITED, IO_WORKER = 1, 2, 4, 8
GAP_NOT_POSTGRES, GAP_CALLS, GAP_STREAM_PROBES, GAP_HIT_PROBES = 1, 1 << 6, 1 << 9, 1 << 10
NO_SERVER = 0xFF
BLOCK_BYTES = 8192

HEADER = struct.pack("<II8sII", 0x184D2A50, 16, b"PGIOTOP", 1, 0)
FRAME_BYTES = 1 << 20
START_NS = 1000 * 10**9
START_UNIX_NS = 1_767_225_600 * 10**9
METHODS = {"sync": 0, "worker": 1, "io_uring": 2}
BACKEND_TYPES = ["", "client backend", "autovacuum worker", "checkpointer", "startup"]
TOTALS = ("reads read_bytes stall_ns active_ns submit_ns runqueue_ns write_wait_ns vacuum_delay_ns"
          " other_wait_ns blocks_hit blocks_read blocks_written calls lookahead_sum"
          " lookahead_samples blocks_unused").split()


def ns(seconds):
    return round(seconds * 1e9)


def encoded(text):
    return text if isinstance(text, bytes) else text.encode()


def frame(records):
    return subprocess.run(["zstd", "-cq"], input=records, capture_output=True, check=True).stdout


class Capture:
    """Calls may come in any order of time; write() sorts the records and adds the ticks."""

    def __init__(self, kernel="6.12.0", flags=0):
        self.events = []
        self.backends = []
        self.statement_ids = {}
        self.window = self.pack(
            WINDOW, 0, "Q24s72s16s", START_UNIX_NS, b"0.1.0", encoded(kernel), b"x86_64",
            flags=flags)

    @staticmethod
    def pack(kind, at, layout, *values, flags=0, pid=0):
        body = struct.pack("<" + layout, *values)
        return struct.pack("<HBBIQ", 16 + len(body), kind, flags, pid, START_NS + ns(at)) + body

    def add(self, kind, at, *arguments, **options):
        self.events.append((ns(at), self.pack(kind, at, *arguments, **options)))

    def server(self, index=0, pid=100, version="18.6", io_method="io_uring", direct=True,
               effective_io_concurrency=16, io_workers=3, directory="/srv/pg", whole=True):
        settings = (METHODS[io_method], direct, effective_io_concurrency, 16, 16, 16, 64,
                    io_workers, 131072, 136, 753, BLOCK_BYTES)
        types = b"".join(name.encode().ljust(32, b"\0") for name in BACKEND_TYPES)
        self.add(SERVER, 0, "HHI12i24s48s256s1024s", index, 18, GAP_STREAM_PROBES | GAP_HIT_PROBES,
                 *settings, encoded(version), b"0123abcd", encoded(directory), types,
                 flags=4 | 8 * whole, pid=pid)

    def name(self, relfilenode, name, database="app", database_oid=5, server=0):
        self.add(RELATION_NAME, 0, "IIII64s264s", database_oid, relfilenode, server, 0,
                 encoded(database), encoded(name))

    def loss(self, at, events):
        self.add(LOSS, at, "Q", events)

    def backend(self, pid, at=0, **facts):
        backend = Backend(self, pid, at, **facts)
        self.backends.append(backend)
        backend.change(at, sample_flags=0)
        return backend

    def statement_id(self, text):
        if text not in self.statement_ids:
            self.statement_ids[text] = len(self.statement_ids) + 1
            body = encoded(text)
            self.events.append((-1, self.pack(
                STATEMENT_TEXT, 0, f"Q{len(body) // 8 * 8 + 8}s", self.statement_ids[text], body)))
        return self.statement_ids[text]

    def records(self, duration, tick):
        yield self.window
        events = sorted(self.events, key=lambda event: event[0])
        count = round(duration / tick)
        position = 0
        for number in range(1, count + 1):
            at = number * tick
            while position < len(events) and events[position][0] <= ns(at):
                record = events[position][1]
                yield record() if callable(record) else record
                position += 1
            self.backends = [backend for backend in self.backends if not backend.exited]
            for backend in self.backends:
                if backend.at <= at:
                    yield backend.sample(at, 0)
            yield self.pack(TICK, at, "QQ", ns(tick / 500), ns(tick / 1000), flags=number == count)

    def write(self, path, duration, tick=0.1):
        """Call it once."""
        with Path(path).open("wb") as file:
            file.write(HEADER)
            pending = bytearray()
            for record in self.records(duration, tick):
                if len(pending) + len(record) > FRAME_BYTES:
                    file.write(frame(pending))
                    pending.clear()
                pending += record
            file.write(frame(pending))
        return path


@dataclass
class Backend:
    capture: Capture
    pid: int
    at: float
    server: int = 0
    backend_type: str = "client backend"
    leader_pid: int = 0
    io_worker: bool = False
    effective_io_concurrency: int = 16
    gaps: int = GAP_STREAM_PROBES
    totals: dict = field(default_factory=lambda: dict.fromkeys(TOTALS, 0))
    active_since: float | None = None
    exited: bool = False
    read_count: int = 0

    def sample(self, at, flags, statement_id=0):
        totals = dict(self.totals)
        if self.active_since is not None:
            totals["active_ns"] += ns(at - self.active_since)
            flags |= ACTIVE
        return self.capture.pack(
            SAMPLE, at, "16QQQqIIhhhBB", *totals.values(), ns(self.at), statement_id, ns(at),
            self.leader_pid, self.gaps, self.effective_io_concurrency, 16, 16, self.server,
            BACKEND_TYPES.index(self.backend_type), flags=flags | IO_WORKER * self.io_worker,
            pid=self.pid)

    def change(self, at, active=None, sample_flags=None, statement_id=0, **gains):
        """Adds to the totals at that time, as in change(2.5, blocks_hit=100)."""
        def apply():
            if active is not None:
                if self.active_since is not None:
                    self.totals["active_ns"] += ns(at - self.active_since)
                self.active_since = at if active else None
            record = b"" if sample_flags is None else self.sample(at, sample_flags, statement_id)
            self.exited |= bool((sample_flags or 0) & EXITED)
            for name, gain in gains.items():
                self.totals[name] += gain
            return record
        self.capture.events.append((ns(at), apply))

    def statement(self, at, text, until=None):
        self.change(at, True, NEW_STATEMENT, self.capture.statement_id(text), calls=1)
        if until is not None:
            self.change(until, False)

    def exit(self, at):
        self.change(at, False, EXITED)

    def read(self, at, done, block, blocks=1, relfilenode=16384, flags=DIRECT, started=None,
             device=True):
        """Returns the read's id. `started` makes it a worker's read."""
        self.read_count += 1
        read_id = self.read_count % 4096 + 1
        add, size = self.capture.add, blocks * BLOCK_BYTES
        add(READ_SUBMITTED, at, "QQIIII", read_id, block * BLOCK_BYTES, size, relfilenode, 5,
            relfilenode, pid=self.pid,
            flags=flags & ~FROM_OS_CACHE | QUEUED * (started is not None))
        self.change(at, reads=1, read_bytes=size, blocks_read=blocks)
        if started is not None:
            add(READ_STARTED, started, "Q", read_id, pid=self.pid)
        if device and not flags & FROM_OS_CACHE:
            add(DEVICE_READ, done, "QIIII", ns(done - (started or at)), size, 254 << 20, 5,
                relfilenode, pid=self.pid)
        add(READ_DONE, done, "Q", read_id, pid=self.pid, flags=flags & (DIRECT | FROM_OS_CACHE))
        return read_id

    def stall(self, at, until, place=ON_OWN_RING, read_id=0, owner_pid=0, flags=0):
        self.capture.add(SLEEP, at, "", pid=self.pid, flags=place)
        self.change(until, stall_ns=ns(until - at))
        self.capture.events.append((ns(until), lambda: self.capture.pack(
            WAKE, until, "QQQII", ns(until - at), self.totals["stall_ns"], read_id, owner_pid, 0,
            pid=self.pid, flags=flags)))
