"""The time budget, and what it says EXPLAIN leaves out, against EXPLAIN's own I/O timing."""

from pathlib import Path

import pytest

from lab import CPU_BOUND_SCAN, SEQ_SCAN, Workload, index_scan, stream_scan
from observe import make_cold, reporting
from reproductions import BUFFERED, WORKER, Run, watch

# Slow enough that the waits dwarf the CPU time that EXPLAIN's figure also holds.
FEW_REQUESTS = {"iops": 500}
SHARED = {"scans": 3, "throttle": {"bytes_per_s": 200 << 20}}
SHARED_STREAM = Run(stream_scan("ascending", blocks=3000), scans=3,
                    throttle={"bytes_per_s": 25 << 20})

RUNS = {
    "index-scan": (Run(index_scan("rnd", 400), throttle=FEW_REQUESTS), False),
    "stream": (Run(stream_scan(blocks=400), throttle=FEW_REQUESTS), False),
    "stream-worker": (Run(stream_scan(blocks=400), WORKER, throttle=FEW_REQUESTS), False),
    "revisits": (Run(stream_scan(blocks=400, revisits=1), throttle=FEW_REQUESTS), True),
    "revisits-worker": (Run(stream_scan(blocks=400, revisits=1), WORKER, throttle=FEW_REQUESTS),
                        True),
    "others-reads": (SHARED_STREAM, True),
    "others-reads-worker": (SHARED_STREAM.but(server=WORKER), True),
    "others-reads-15": (Run(SEQ_SCAN, build="15", **SHARED), True),
    "others-reads-17": (Run(SEQ_SCAN, build="17", **SHARED), True),
    "others-reads-19": (SHARED_STREAM.but(build="19"), False),
    "others-reads-19-worker": (SHARED_STREAM.but(server=WORKER, build="19"), False),
    "others-index-reads-19": (Run(index_scan("rnd", 400), build="19", scans=3,
                                  throttle=FEW_REQUESTS), False),
    "revisits-19": (Run(stream_scan(blocks=400, revisits=1), build="19", throttle=FEW_REQUESTS),
                    False),
    "handles": (Run(stream_scan(blocks=400), {"io_max_concurrency": 4}, throttle=FEW_REQUESTS),
                True),
    "fadvise": (Run(stream_scan(blocks=400), {**BUFFERED, "io_method": "sync"},
                    throttle=FEW_REQUESTS), False),
}
QUICK = {"stream", "revisits", "others-reads"}


def read_time_ms(result):
    plan = result[0][0][0]["Plan"]
    return plan.get("Shared I/O Read Time", plan.get("I/O Read Time"))


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=() if name in QUICK else pytest.mark.slow) for name in RUNS])
def test_explain_times_all_stalls_but_the_hidden(clusters, name):
    run, hides = RUNS[name]
    explain = f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {run.workload.sql}"
    window = watch(clusters(run.build, **run.server),
                   run.but(workload=Workload(explain, run.workload.settings)))
    total, budget = window["total"], window["total"]["time_budget"]
    assert sum(budget.values()) == pytest.approx(total["active_ms"], abs=0.01)

    explained_ms = sum(map(read_time_ms, window.results))
    timed_stall_ms = total["stall_ms"] - total["hidden_from_explain_ms"]
    print(f"stalls {total['stall_ms']:.0f} ms, hidden {total['hidden_from_explain_ms']:.0f} ms,"
          f" EXPLAIN {explained_ms:.0f} ms, submit {total['submit_ms']:.0f} ms")
    # EXPLAIN's clock also runs while the backend submits, verifies pages or waits for a CPU.
    awake_ms = total["active_ms"] - total["stall_ms"]
    slack_ms = 0.15 * total["stall_ms"]
    assert timed_stall_ms - slack_ms <= explained_ms <= timed_stall_ms + awake_ms + slack_ms
    assert (total["hidden_from_explain_ms"] > slack_ms) == hides


def scheduler_ms(pid):
    """The kernel's own account: on a CPU, and waiting for one."""
    return [int(ns) / 1e6 for ns in Path(f"/proc/{pid}/schedstat").read_text().split()[:2]]


@pytest.mark.slow
@pytest.mark.parametrize("scan", [CPU_BOUND_SCAN, index_scan("rnd")], ids=["busy", "stalling"])
def test_cpu_and_run_queue_are_the_schedulers(cluster, scan):
    session = cluster.connect()
    make_cold(cluster)
    with reporting("-p", session.pid) as window:
        before = scheduler_ms(session.pid)
        session.run(scan)
        gained = [now - then for now, then in zip(scheduler_ms(session.pid), before)]
    budget = window["total"]["time_budget"]
    ours = [budget["cpu_ms"] + budget["submit_ms"], budget["run_queue_ms"]]
    print(f"budget {ours}, scheduler {gained}, active {window['total']['active_ms']}")
    assert ours == pytest.approx(gained, abs=0.1 * window["total"]["active_ms"])
