"""Synthetic captures that the tests of the outputs and of diff share."""

from captures import DIRECT, IN_READ_CALL, SYNCHRONOUS, Capture

HOSTILE = (b"=cmd|' /C calc'!A0 \x1b]0;title\x07\x1b[2J <script>alert(1)</script><img src=x>"
           b' "q", \\n\n\r\\.\n\xff\xc0\xaf \xc2\x9b \xe2\x80\xae %s%n ' + "漢字".encode())
INERT = ("=cmd|' /C calc'!A0 ?]0;title??[2J <script>alert(1)</script><img src=x>"
         ' "q", \\n  \\. ??? ? ? %s%n 漢字')


def scan(backend, start, reads, depth, batch=None, latency=0.001, relfilenode=16384):
    """A stream that waits for every read. With `batch` it drains that often. Returns its end."""
    at = start
    for first in range(0, reads, batch or reads):
        count = min(batch or reads, reads - first)
        step = latency / min(depth, count)
        for i in range(count):
            submitted = at + (i * 1e-7 if i < depth else latency + (i - depth) * step + 2e-7)
            done = at + latency + i * step
            backend.read(submitted, done, (first + i) * 3, relfilenode=relfilenode)
            backend.stall(done - step / 2, done + 1e-7)
        at = done + 1e-5
    return at


def one_scan(path, reads=1000, depth=16, batch=None, latency=0.001, calls=1, lost=0, gaps=0,
             **server):
    capture = Capture()
    capture.server(**server)
    backend = capture.backend(201, effective_io_concurrency=depth)
    backend.gaps |= gaps
    end = 0.01
    for _ in range(calls):
        backend.statement(end, "SELECT count(*) FROM orders")
        end = scan(backend, end + 1e-4, reads // calls, depth, batch, latency)
    backend.change(end, active=False)
    if lost:
        capture.loss(end / 2, lost)
    return capture.write(path, round(end + 0.15, 1))


def mixed(path, text=None):
    """A stream, synchronous reads and an idle backend. `text` stands for every text in it."""
    capture = Capture(kernel=text[:71] if text else "6.12.0")
    capture.server(version=text[:23] if text else "18.6", directory=text or "/srv/pg")
    capture.name(16384, text or "public.orders", database=text[:63] if text else "app")
    capture.name(99999, "public.untouched")

    streaming = capture.backend(201)
    streaming.statement(0.05, text or "SELECT count(*) FROM orders", until=1.45)
    scan(streaming, 0.06, 700, 16, batch=7, latency=0.007)

    fetching = capture.backend(202)
    fetching.statement(0.7, "SELECT * FROM items WHERE id = ?", until=2.2)
    fetching.change(0.8, blocks_hit=900)
    for i in range(300):
        at = 0.71 + i * 0.004321
        fetching.read(at, at + 0.0003, 5000 - i, relfilenode=16390, flags=DIRECT | SYNCHRONOUS)
        fetching.stall(at + 1e-5, at + 0.00029, IN_READ_CALL)

    capture.backend(203, backend_type="checkpointer")
    return capture.write(path, 2.5)
