"""A made-up capture with something for every part of the console. It is the same on every run."""

import random

import captures

DURATION = 12
HEALTHY, YIELDING, INDEX_SCAN, TUNED, HOSTILE, THROUGH_WORKERS = range(4101, 4107)
HOSTILE_TEXT = ("=SELECT 注文, e\u0301, '\x1b]0;owned\x07\x1b[2J\x9b31m\u202e'\n".encode()
                + b"\xff\xfe <b>\"x\"</b>")
LONG_TEXT = ("SELECT sum(length(pad)) FROM orders WHERE region IN ($1, $2, $3) AND placed_at > $4"
             " AND status <> $5 AND customer_id IS NOT NULL")


def scan(backend, at, until, relfilenode, depth=16, cpu=0.0002, batch=None, worker=None,
         synchronous=False):
    """A stream that keeps `depth` reads ahead, but lets them drain after each `batch`."""
    dice = random.Random(relfilenode)
    flags = captures.DIRECT | captures.SYNCHRONOUS * synchronous
    place = (captures.IN_READ_CALL if synchronous
             else captures.ON_COMPLETION if worker else captures.ON_OWN_RING)
    ahead, issued, worker_free_at = [], 0, 0
    while at < until or ahead:
        while at < until and len(ahead) < depth and not (batch and ahead and issued % batch == 0):
            issued += 1
            started = max(at, worker_free_at) if worker else None
            service = 0.001 + 0.003 * dice.random() ** 3
            worker_free_at = done = (started or at) + service
            block = int(dice.random() * 100_000)
            read_id = backend.read(at, done, block, 1, relfilenode, flags, started)
            ahead.append((read_id, done))
            if worker:
                worker.change(done, reads=1, active_ns=captures.ns(service))
        read_id, done = ahead.pop(0)
        if done > at:
            backend.stall(at, done, place, read_id)
            at = done
        backend.change(at, blocks_hit=2 * synchronous)
        at += cpu
    backend.change(at, False)


def write_story(path):
    capture = captures.Capture()
    capture.server()
    capture.server(1, pid=200, io_method="worker", io_workers=1, directory="/srv/second")
    capture.name(1, "public.orders")
    capture.name(2, "public.events")
    capture.name(5, "\x1b[31m注文\n", database=b"\xff")
    capture.backend(101, backend_type="checkpointer")
    worker = capture.backend(201, server=1, io_worker=True)

    def run(pid, text, at, until, relfilenode, server=0, **shape):
        backend = capture.backend(pid, server=server)
        backend.statement(at, text)
        scan(backend, at, until, relfilenode, **shape)
        return backend

    run(HEALTHY, LONG_TEXT, 0, DURATION, 1, cpu=0.0008)
    run(YIELDING, "SELECT * FROM events ORDER BY id", 0, DURATION, 2, batch=7)
    run(INDEX_SCAN, "SELECT * FROM t WHERE pk >= $1", 0, DURATION, 3, depth=1, synchronous=True)
    run(HOSTILE, HOSTILE_TEXT, 0.2, 0.3, 5).exit(2.5)
    run(THROUGH_WORKERS, "SELECT count(*) FROM big", 0, DURATION, 6, server=1, worker=worker)

    # Half a second at concurrency 1; later a SET and the same statement again.
    tuned = capture.backend(TUNED, effective_io_concurrency=1)
    for at, concurrency in ((1.2, 1), (5.2, 32)):
        capture.events.append((captures.ns(at), setting_change(tuned, concurrency)))
        tuned.statement(at, "SELECT count(*) FROM brief")
        scan(tuned, at, at + 0.5, 4, depth=concurrency)

    capture.loss(10.5, 42)
    return capture.write(path, DURATION)


def setting_change(backend, concurrency):
    def apply():
        backend.effective_io_concurrency = concurrency
        return b""
    return apply


def write_crowd(path, backend_count, duration=3):
    """So many backends, each with a statement of its own and a few reads every second."""
    capture = captures.Capture()
    capture.server()
    for number in range(backend_count):
        backend = capture.backend(10_000 + number)
        backend.statement(0, f"SELECT * FROM t{number}")
        for second in range(duration):
            at = second + number / backend_count / 2
            read_id = backend.read(at, at + 0.01, second, relfilenode=1 + number)
            backend.stall(at, at + 0.01, read_id=read_id)
    return capture.write(path, duration, tick=1)
