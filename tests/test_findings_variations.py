"""Scores the rules on workloads drawn at random, each run once. docs/findings.md has the result.

FINDINGS_SEED=N draws another set; pytest -s shows the score.
"""

import os
import random
from dataclasses import dataclass

import pytest

from lab import BITMAP_SCAN, SEQ_SCAN, Workload, index_scan, stream_scan
from reproductions import (
    BUFFERED, Run, cache_all_but, on, short_bitmap_scans, slow_scan, table, watch)

SEED = int(os.environ.get("FINDINGS_SEED", "1"))
ROUNDS = 2
LEAST_SCORE = 0.95


@dataclass(frozen=True)
class Variation:
    expected: str
    run: Run
    period_blocks: int | None = None


class Draw:
    """One method for each fault. The label follows from how the fault is made."""

    def __init__(self, chance):
        self.chance = chance
        self.between = chance.randint
        self.blocks = self.between(6000, 16000)
        self.rows_per_block = chance.choice([1, 1, 4, 9])

    def run(self, workload, method=None, server=None, rows_per_block=None, **options):
        method = method or self.chance.choice(["io_uring", "worker"])
        return Run(on("v", workload), {"io_method": method, **(server or {})}, relation="v",
                   setup=table("v", self.blocks, rows_per_block or self.rows_per_block), **options)

    def stream(self, orders=("random", "strided"), **arguments):
        return stream_scan(self.chance.choice(orders), stride=self.between(2, 40),
                           seed=self.between(2, 999), **arguments)

    def concurrency(self, low, high):
        return {"effective_io_concurrency": self.between(low, high)}

    def any_method(self):
        return self.chance.choice(["io_uring", "worker", "sync"])

    def any_caching(self):
        return self.chance.choice([{}, BUFFERED])

    def healthy_stream(self):
        scan = self.stream(("random", "strided", "ascending"), blocks=self.between(3000, 6000),
                           cpu_us=self.between(150, 400))
        return Variation("healthy", self.run(scan, session=self.concurrency(12, 48)))

    def healthy_sequential(self):
        scan = slow_scan(self.between(40, 80))
        return Variation("healthy", self.run(scan, rows_per_block=1))

    def healthy_on_slow_disk(self):
        scan = self.stream(blocks=self.between(1200, 2000), cpu_us=self.between(700, 1000))
        return Variation("healthy", self.run(scan, throttle={"iops": self.between(2500, 5000)}))

    def healthy_buffered(self):
        scan = slow_scan(self.between(60, 100))
        return Variation("healthy", self.run(scan, self.any_method(), BUFFERED, 1))

    def healthy_bitmap(self):
        work = f"md5(repeat(pad, {self.between(100, 200)}))"
        scan = Workload(BITMAP_SCAN.sql.replace("pad", work), BITMAP_SCAN.settings)
        return Variation("healthy", self.run(scan, server=self.any_caching(), rows_per_block=1))

    def buffered_index_scan(self):
        scan = index_scan("rnd", self.between(600, 2000))
        return Variation("no-prefetch", self.run(scan, self.any_method(), BUFFERED))

    def buffered_yield(self):
        batch = self.between(3, 12)
        scan = self.stream(("random",), batch_blocks=batch, blocks=self.between(2000, 4000))
        return Variation("lookahead-drains", self.run(scan, self.any_method(), BUFFERED), batch)

    def buffered_throttle(self):
        iops = self.between(300, 1500)
        return Variation("device-bound", self.run(
            self.stream(("random",), blocks=iops), server=BUFFERED, throttle={"iops": iops}))

    def index_scan(self):
        throttle = self.chance.choice([None, {"iops": self.between(1500, 6000)}])
        return Variation("no-prefetch", self.run(
            index_scan("rnd", self.between(800, 3000)), self.any_method(), throttle=throttle))

    def backward_index_scan(self):
        scan = index_scan("id DESC", self.between(2000, 5000) * self.rows_per_block)
        return Variation("backward-scan", self.run(scan, self.any_method(), BUFFERED))

    def backward_stream(self):
        scan = self.stream(("descending",), revisits=self.between(0, 2))
        return Variation("backward-scan", self.run(scan))

    def few_workers(self):
        return Variation("workers-saturated", self.run(
            self.stream(), "worker", {"io_workers": self.between(1, 2)},
            session=self.concurrency(12, 48)))

    def low_concurrency(self):
        scan = self.chance.choice([BITMAP_SCAN, self.stream()])
        return Variation("limit-bound", self.run(
            scan, rows_per_block=1, session=self.concurrency(1, 3)))

    def throttled_requests(self):
        iops = self.between(300, 3000)
        return Variation("device-bound", self.run(
            self.stream(blocks=iops), session=self.concurrency(2, 64), throttle={"iops": iops}))

    def throttled_bytes(self):
        return Variation("device-bound", self.run(
            SEQ_SCAN, throttle={"bytes_per_s": self.between(40, 90) << 20}))

    def interleaved_hits(self):
        every = self.between(2, 9)
        prepare = cache_all_but(f"n % {every} = {self.between(1, every - 1)}", "v")
        return Variation("lookahead-collapsed", self.run(SEQ_SCAN, prepare=prepare))

    def scattered_yield(self):
        batch = self.between(3, 30)
        scan = self.stream(batch_blocks=batch, cpu_us=self.between(0, 60))
        return Variation(
            "lookahead-drains", self.run(scan, session=self.concurrency(batch + 1, 64)), batch)

    def long_yield(self):
        batch = self.between(18, 31)
        scan = self.stream(batch_blocks=batch, cpu_us=self.between(10, 30))
        return Variation("lookahead-drains", self.run(scan), batch)

    def ordered_yield(self):
        batch = self.between(4, 60)
        scan = self.stream(("ascending",), batch_blocks=batch, cpu_us=self.between(0, 20))
        return Variation("lookahead-drains", self.run(scan), batch)

    def short_scans(self):
        blocks = self.between(2, 12)
        scans = short_bitmap_scans(blocks, 5000 // blocks)
        return Variation("lookahead-drains", self.run(scans, rows_per_block=1), blocks)

    def small_reads(self):
        return Variation("uncombined", self.run(
            self.stream(("ascending",)), "io_uring",
            session={"io_combine_limit": self.between(1, 3)}))

    def warm_cache(self):
        scan = self.chance.choice([SEQ_SCAN, index_scan("rnd", self.blocks)])
        return Variation("os-cache", self.run(scan, "sync", BUFFERED, 1, os_cached=True))

    def copying(self):
        return Variation("copy-bound", self.run(
            self.stream(("random", "strided", "ascending")), "io_uring", BUFFERED,
            session=self.concurrency(1, 4), os_cached=True))

    def handing_over(self):
        return Variation("worker-handoff", self.run(
            self.stream(), "worker", BUFFERED, session=self.concurrency(1, 8), os_cached=True))

    def shared_scan(self):
        return Variation("foreign-wait", self.run(
            self.stream(("ascending",)), self.any_method(), scans=self.between(3, 4),
            throttle={"bytes_per_s": self.between(60, 150) << 20}))

    def vacuum_delay(self):
        vacuum = Workload("VACUUM (DISABLE_PAGE_SKIPPING) t")
        return Variation("write-bound", self.run(
            vacuum, self.any_method(), session={"vacuum_cost_delay": self.between(5, 12)}))


FAULTS = [
    Draw.healthy_stream, Draw.healthy_sequential, Draw.healthy_on_slow_disk, Draw.index_scan,
    Draw.backward_index_scan, Draw.backward_stream, Draw.few_workers, Draw.low_concurrency,
    Draw.throttled_requests, Draw.throttled_bytes, Draw.interleaved_hits, Draw.scattered_yield,
    Draw.long_yield, Draw.ordered_yield, Draw.short_scans, Draw.small_reads, Draw.warm_cache,
    Draw.copying, Draw.handing_over, Draw.shared_scan, Draw.vacuum_delay, Draw.healthy_buffered,
    Draw.healthy_bitmap, Draw.buffered_index_scan, Draw.buffered_yield, Draw.buffered_throttle,
]


def variations(seed):
    chance = random.Random(seed)
    drawn = [fault(Draw(chance)) for fault in FAULTS for _ in range(ROUNDS)]
    return sorted(drawn, key=lambda variation: str(variation.run.server))


def is_right(variation, findings):
    """A healthy run may have no other finding at all."""
    if variation.expected == "healthy":
        return [finding["id"] for finding in findings] == ["healthy"]
    first = findings[0]
    return (first["id"], first.get("period_blocks")) == (
        variation.expected, variation.period_blocks)


@pytest.mark.slow
def test_score_on_drawn_variations(cluster_pool):
    drawn, wrong = variations(SEED), []
    for variation in drawn:
        run = variation.run
        findings = watch(cluster_pool.get(run.build, run.server), run)["findings"]
        cluster_pool.release_all()
        if not is_right(variation, findings):
            wrong.append(variation)
            print(f"\nwrong: {variation}\n{findings}")

    false_alarms = sum(variation.expected == "healthy" for variation in wrong)
    print(f"\nseed {SEED}: {len(drawn) - len(wrong)} of {len(drawn)} right,"
          f" {false_alarms} false alarms")
    assert 1 - len(wrong) / len(drawn) >= LEAST_SCORE
    assert false_alarms == 0
