"""Each finding on a real server: a run where it comes first, and a control where it is absent."""

from dataclasses import dataclass

import pytest

from lab import BITMAP_SCAN, CPU_BOUND_SCAN, SEQ_SCAN, Workload, index_scan, stream_scan
from reproductions import (
    BUFFERED, Run, cache_all_but, ids_of, on, short_bitmap_scans, table, watch)

# Whatever else uses the disk or the CPUs can be the true first cause of one short run.
ATTEMPTS = 4

URING, WORKER, SYNC = "io_uring", "worker", "sync"
ASYNC = (URING, WORKER)
ALL = (URING, WORKER, SYNC)


@dataclass(frozen=True)
class Case:
    finding: str
    variant: str
    methods: tuple
    run: Run
    control: dict  # how the control differs
    says: str = ""  # somewhere in the finding
    period_blocks: int | None = None


def concurrency(reads):
    return {"effective_io_concurrency": reads}


def random_scan(**arguments):
    return stream_scan("random", **{"blocks": 5000, **arguments})


def vacuum(ring, relation="t"):
    return Workload(f"VACUUM (DISABLE_PAGE_SKIPPING, BUFFER_USAGE_LIMIT '{ring}') {relation}")


def yielding(batch_blocks):
    def scan(**arguments):
        return stream_scan("ascending", blocks=10000, cpu_us=20, **arguments)
    return Case("lookahead-drains", f"yield-{batch_blocks}", ASYNC,
                Run(scan(batch_blocks=batch_blocks)), {"workload": scan()},
                period_blocks=batch_blocks)


BUSY_SCAN = random_scan(blocks=3000, cpu_us=300)
HALF_DELETED = (*table("doomed", 6000), "DELETE FROM doomed WHERE id % 2 = 0", "CHECKPOINT")
SLOW_TABLESPACE = "ALTER TABLESPACE pg_default SET (effective_io_concurrency = 2)"
USUAL_TABLESPACE = "ALTER TABLESPACE pg_default RESET (effective_io_concurrency)"
TEMPORARY_COPY = ("CREATE TEMP TABLE copy WITH (fillfactor = 10) AS SELECT * FROM t LIMIT 10000",
                  "SELECT count(*) FROM copy")

CASES = [
    Case("healthy", "slow-consumer", ASYNC, Run(BUSY_SCAN),
         {"workload": random_scan(blocks=3000), "session": concurrency(1)}),
    Case("healthy", "slow-sequential", ASYNC, Run(CPU_BOUND_SCAN),
         {"workload": SEQ_SCAN, "session": concurrency(0)}),
    Case("healthy", "fadvise", (SYNC,), Run(BUSY_SCAN, BUFFERED),
         {"workload": random_scan(blocks=3000), "session": concurrency(0)}),
    Case("healthy", "all-hits", ALL, Run(SEQ_SCAN, prepare=("SELECT pg_prewarm('t')",)),
         {"prepare": (), "session": concurrency(0)}, says="no reads"),
    Case("insufficient-data", "few-reads", ALL, Run(index_scan("rnd", 50)),
         {"workload": index_scan("rnd", 1000)}, says="Too few reads"),

    Case("no-prefetch", "index-scan", ASYNC, Run(index_scan("rnd", 3000)),
         {"workload": BITMAP_SCAN}, says="io_workers will not help"),
    Case("no-prefetch", "concurrency-0", ASYNC, Run(BITMAP_SCAN, session=concurrency(0)),
         {"session": concurrency(16)}, says="effective_io_concurrency is 0"),
    Case("no-prefetch", "sync-method", (SYNC,), Run(BITMAP_SCAN), {"server": BUFFERED},
         says="io_method=worker"),
    Case("no-prefetch", "temporary-table", (WORKER,),
         Run(on("copy", SEQ_SCAN), setup=TEMPORARY_COPY), {"server": {"io_method": URING}},
         says="temporary tables"),

    Case("workers-saturated", "one-worker", (WORKER,),
         Run(BITMAP_SCAN, {"io_workers": 1}, concurrency(8)),
         {"server": {"io_workers": 8}}, says="io_workers = 1"),
    Case("workers-saturated", "queue-overflows", (WORKER,),
         Run(BITMAP_SCAN, {"io_workers": 1, "io_max_concurrency": 256}, concurrency(256)),
         {"server": {"io_method": URING}}, says="made them itself"),

    Case("limit-bound", "concurrency", ASYNC, Run(BITMAP_SCAN, session=concurrency(1)),
         {"workload": BUSY_SCAN, "session": concurrency(32)}, says="by effective_io_concurrency"),
    Case("limit-bound", "maintenance", ASYNC,
         Run(vacuum("64MB"), session={"maintenance_io_concurrency": 1}),
         {"session": {"maintenance_io_concurrency": 256}}, says="by maintenance_io_concurrency"),
    Case("limit-bound", "pins", ASYNC,
         Run(SEQ_SCAN, server={"shared_buffers": "128MB", "max_connections": 1000}),
         {"server": {"shared_buffers": "1GB", "max_connections": 10}, "session": concurrency(128)},
         says="share of pins"),
    Case("limit-bound", "handles", ASYNC,
         Run(random_scan(), {"io_max_concurrency": 2}, concurrency(64)),
         {"server": {"io_max_concurrency": 64}, "workload": BUSY_SCAN},
         says="by io_max_concurrency"),
    Case("limit-bound", "ring", ASYNC, Run(vacuum("128kB")),
         {"workload": vacuum("64MB"), "session": {"maintenance_io_concurrency": 256}},
         says="BUFFER_USAGE_LIMIT"),
    # The harmless setting keeps this cluster from being lent to other tests.
    Case("limit-bound", "tablespace", ASYNC,
         Run(random_scan(), {"cluster_name": "altered"}, setup=(SLOW_TABLESPACE,)),
         {"setup": (USUAL_TABLESPACE,), "workload": BUSY_SCAN}, says="tablespace"),

    Case("lookahead-collapsed", "alternate-blocks", ASYNC,
         Run(SEQ_SCAN, prepare=cache_all_but("n % 2 = 1 AND n < 10000")),
         {"prepare": cache_all_but("n % 2 = 1 AND n < 10000 OR n < 64")}),

    *(Case("device-bound", f"iops-at-{reads}", ASYNC,
           Run(random_scan(blocks=600), session=concurrency(reads), throttle={"iops": 500}),
           {"throttle": None, "workload": BUSY_SCAN}, says="throttled")
      for reads in (4, 16, 64)),
    Case("device-bound", "bandwidth", ASYNC,
         Run(stream_scan("ascending", blocks=5000), throttle={"bytes_per_s": 20 << 20}),
         {"throttle": None, "session": concurrency(1)}, says="throttled"),
    Case("device-bound", "fadvise", (SYNC,),
         Run(random_scan(blocks=600), server=BUFFERED, throttle={"iops": 500}),
         {"throttle": None, "workload": BUSY_SCAN}, says="throttled"),

    Case("os-cache", "sequential", (SYNC, WORKER, URING),
         Run(SEQ_SCAN, server=BUFFERED, os_cached=True), {"os_cached": False}),
    Case("os-cache", "index-scan", ALL, Run(index_scan("rnd", 10000), BUFFERED, os_cached=True),
         {"os_cached": False}),
    Case("worker-handoff", "small-reads", (WORKER,),
         Run(SEQ_SCAN, BUFFERED, {"io_combine_limit": 1, **concurrency(2)}, os_cached=True),
         {"server": {"io_method": SYNC}}),
    Case("copy-bound", "inline", (URING,),
         Run(stream_scan("ascending"), BUFFERED, concurrency(4), os_cached=True),
         {"server": {"io_method": WORKER}}),

    Case("foreign-wait", "shared-scan", ALL,
         Run(stream_scan("ascending", blocks=8000), throttle={"bytes_per_s": 100 << 20}, scans=3),
         {"scans": 1}, says="PID"),

    Case("backward-scan", "index-scan", ALL, Run(index_scan("id DESC", 5000), server=BUFFERED),
         {"workload": index_scan("id", 5000)}),
    Case("backward-scan", "stream", ASYNC, Run(stream_scan("descending", blocks=8000)),
         {"workload": stream_scan("ascending", blocks=8000)}),

    yielding(7),
    yielding(12),
    yielding(25),
    Case("lookahead-drains", "yield-scattered", ASYNC, Run(random_scan(batch_blocks=7)),
         {"workload": random_scan()}, period_blocks=7),
    Case("lookahead-drains", "yield-again-and-again", ASYNC,
         Run(Workload("SELECT sum(stream_scan('t', 'ascending', blocks => g * 2003,"
                      " batch_blocks => 7)) FROM generate_series(1, 5) g")),
         {"workload": stream_scan("ascending")}, period_blocks=7),
    Case("lookahead-drains", "yield-with-fadvise", (SYNC,),
         Run(random_scan(batch_blocks=7), server=BUFFERED),
         {"workload": random_scan()}, period_blocks=7),
    Case("lookahead-drains", "short-scans", ASYNC, Run(short_bitmap_scans(3, 1500)),
         {"workload": short_bitmap_scans(4500, 1)}, period_blocks=3),

    Case("write-bound", "vacuum-delay", ALL,
         Run(vacuum("64MB"), session={"vacuum_cost_delay": 4}),
         {"session": {"vacuum_cost_delay": 0}}, says="vacuum_cost_delay"),
    Case("write-bound", "small-ring", ALL,
         Run(vacuum("256kB", "doomed"), relation="doomed", setup=HALF_DELETED),
         {"workload": vacuum("64MB", "doomed")}, says="BUFFER_USAGE_LIMIT"),

    # With few workers the small reads queue, which comes earlier in the order of causes.
    Case("uncombined", "combine-limit", ASYNC,
         Run(SEQ_SCAN, {"io_workers": 16}, {"io_combine_limit": 1}),
         {"session": {"io_combine_limit": 16}}, says="io_max_combine_limit"),
]

# The default test run: every finding, by the reproduction that depends least on the machine.
QUICK = {
    "healthy-slow-consumer-io_uring",
    "insufficient-data-few-reads-io_uring",
    "no-prefetch-index-scan-io_uring",
    "workers-saturated-one-worker-worker",
    "limit-bound-concurrency-io_uring",
    "lookahead-collapsed-alternate-blocks-io_uring",
    "device-bound-iops-at-16-io_uring",
    "os-cache-index-scan-io_uring",
    "worker-handoff-small-reads-worker",
    "copy-bound-inline-io_uring",
    "foreign-wait-shared-scan-io_uring",
    "backward-scan-index-scan-io_uring",
    "lookahead-drains-yield-7-io_uring",
    "lookahead-drains-yield-25-worker",
    "write-bound-vacuum-delay-io_uring",
    "uncombined-combine-limit-io_uring",
}


def under(method, run):
    """io_uring is the lab's default, and clusters with equal settings are shared."""
    server = {"io_method": method, **run.server}
    if server["io_method"] == URING:
        del server["io_method"]
        server.pop("io_workers", None)
    return Run(**{**vars(run), "server": server})


def parameters():
    """Sorted so that cases which need the same cluster run one after the other."""
    runs = [(case, method) for case in CASES for method in case.methods]
    for case, method in sorted(runs, key=lambda each: str(under(each[1], each[0].run).server)):
        name = f"{case.finding}-{case.variant}-{method}"
        yield pytest.param(case, method, id=name, marks=() if name in QUICK else pytest.mark.slow)


def diagnose(clusters, run, accept):
    """The findings of the first attempt that is accepted, or else of the last."""
    for _ in range(ATTEMPTS):
        window = watch(clusters(run.build, **run.server), run)
        if accept(ids_of(window)):
            break
    return window


def test_the_default_run_covers_every_finding():
    quick = {each.values[0].finding for each in parameters() if not each.marks}
    assert len(quick) == 15


@pytest.mark.parametrize("case, method", parameters())
def test_comes_first_and_not_in_the_control(clusters, case, method):
    run = under(method, case.run)
    window = diagnose(clusters, run, lambda ids: ids[0] == case.finding)
    finding = window["findings"][0]
    assert finding["id"] == case.finding, window["findings"]
    assert case.says in " ".join(finding[part] for part in ("summary", "evidence", "advice"))
    assert finding.get("period_blocks") == case.period_blocks
    costs = [each["cost_ms"] or 0 for each in window["findings"]]
    assert costs == sorted(costs, reverse=True)
    assert sum(costs) <= window["total"]["active_ms"] * 1.001

    control = under(method, case.run.but(**case.control))
    window = diagnose(clusters, control, lambda ids: case.finding not in ids)
    assert case.finding not in ids_of(window), window["findings"]


@pytest.mark.slow
@pytest.mark.parametrize("build", ["15", "17", "19"])
def test_other_versions(clusters, build):
    scan = Run(index_scan("rnd", 3000), build=build)
    assert ids_of(diagnose(clusters, scan, lambda ids: ids == ["no-prefetch"])) == ["no-prefetch"]


@pytest.mark.slow
@pytest.mark.parametrize("method", ASYNC)
def test_yield_on_version_19(clusters, method):
    run = under(method, yielding(7).run.but(build="19"))
    finding = diagnose(clusters, run, lambda ids: ids[0] == "lookahead-drains")["findings"][0]
    assert (finding["id"], finding["period_blocks"]) == ("lookahead-drains", 7)
