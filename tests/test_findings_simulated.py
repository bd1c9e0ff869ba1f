"""The rules on simulated streams, for storage that the test machine does not have."""

import heapq
import itertools
import random
from collections import deque

import pytest

from captures import DIRECT, Capture
from observe import replay
from reproductions import ids_of

HARD_DISK_S, NETWORK_DISK_S, FLASH_S = 8e-3, 1e-3, 80e-6
SUBMIT_S = 2e-6


def simulate(backend, latency_s, parallel=1000, cpu_s=1e-6, batches=None, reads=1500):
    """Runs a stream against a device that serves `parallel` reads at once. Returns its end."""
    chance = random.Random(1)
    blocks = chance.sample(range(100 * reads), reads)
    free_at = [0.0] * parallel
    batches = itertools.cycle(batches or [reads])
    ahead, now, distance, left_in_batch = deque(), 0.001, 1, 0
    backend.statement(now, f"SELECT {backend.pid}")
    while blocks or ahead:
        if not ahead and not left_in_batch:
            left_in_batch = next(batches)
        while blocks and left_in_batch and len(ahead) < distance:
            now += SUBMIT_S
            done = max(now, heapq.heappop(free_at)) + latency_s * chance.uniform(0.7, 1.3)
            heapq.heappush(free_at, done)
            backend.read(now, done, blocks.pop(), flags=DIRECT)
            ahead.append(done)
            left_in_batch -= 1
        now += cpu_s
        if (done := ahead.popleft()) > now:
            backend.stall(now, done)
            now = done + 1e-6
        distance = min(2 * distance, backend.effective_io_concurrency)
    backend.change(now, active=False)
    return now


def capture_of(path, *streams, concurrency=16, loss=0):
    capture = Capture()
    capture.server()
    end = max(simulate(capture.backend(pid, effective_io_concurrency=concurrency), **stream)
              for pid, stream in enumerate(streams, 200))
    if loss:
        capture.loss(end / 2, loss)
    return capture.write(path / "capture", round(end + 0.15, 1))


@pytest.mark.parametrize("latency_s", [HARD_DISK_S, NETWORK_DISK_S, FLASH_S])
@pytest.mark.parametrize("expected, concurrency, stream", [
    ("limit-bound", 4, {}),
    ("limit-bound", 16, {"parallel": 32}),
    ("device-bound", 16, {"parallel": 1}),
    ("device-bound", 64, {"parallel": 8}),
    ("lookahead-drains", 16, {"batches": [9]}),
    ("lookahead-drains", 16, {"batches": [5, 11, 8, 14, 6]}),
    ("lookahead-drains", 16, {"batches": [7], "parallel": 4}),
])
def test_cause_does_not_depend_on_the_speed_of_storage(
        tmp_path, latency_s, expected, concurrency, stream):
    capture = capture_of(tmp_path, {"latency_s": latency_s, **stream}, concurrency=concurrency)
    assert ids_of(replay(capture)) == [expected]


@pytest.mark.parametrize("latency_s", [HARD_DISK_S, NETWORK_DISK_S, FLASH_S])
def test_stream_at_its_ceiling_is_healthy_without_stalls(tmp_path, latency_s):
    capture = capture_of(tmp_path, {"latency_s": latency_s, "cpu_s": latency_s / 8})
    assert ids_of(replay(capture)) == ["healthy"]


@pytest.mark.parametrize("batches, period", [
    ([7], 7), ([25], 25), ([14, 21, 14, 35], 7), ([5, 11, 8, 13, 6], 8)])
def test_period_is_what_divides_the_batches_or_else_their_median(tmp_path, batches, period):
    capture = capture_of(tmp_path, {"latency_s": 1e-3, "cpu_s": 1e-4, "batches": batches})
    assert replay(capture)["findings"][0]["period_blocks"] == period


def test_each_statement_has_its_own_findings_whatever_the_interval(tmp_path):
    capture = capture_of(
        tmp_path, {"latency_s": 1e-3, "cpu_s": 2e-4}, {"latency_s": 1e-3, "batches": [4]})
    report = replay(capture)
    assert {row["query"]: ids_of(row) for row in report["statements"]} == {
        "SELECT 200": ["healthy"], "SELECT 201": ["lookahead-drains"]}
    assert ids_of(report) == ["lookahead-drains"]
    assert replay(capture, "-i", "0.1") == report


@pytest.mark.parametrize("events, expected", [(3, "limit-bound"), (2000, "insufficient-data")])
def test_diagnosis_is_withheld_only_after_many_lost_events(tmp_path, events, expected):
    capture = capture_of(tmp_path, {"latency_s": 1e-3}, concurrency=4, loss=events)
    assert ids_of(replay(capture)) == [expected]
