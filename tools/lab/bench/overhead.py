"""Times a workload under each observer in turn, and compares within each round."""

import ctypes
import json
import os
import platform
import random
import re
import statistics
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..commands import LabError, run
from .observers import Observer, descriptor_details, nothing, peers_on_path, pgiotop
from .workloads import Case, Running

_RUNS_IN_A_TURN = 3
_BOOTSTRAP_SAMPLES = 2000


def cpu_ns(pid: int) -> int:
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads)


def _median_with_interval(values: Sequence[float]) -> tuple[float, float, float]:
    """The interval is a 95% bootstrap one."""
    draws = random.Random(0)
    medians = [statistics.median(draws.choices(values, k=len(values)))
               for _ in range(_BOOTSTRAP_SAMPLES)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return statistics.median(values), low, high


def _take_turn(running: Running, observer: Observer) -> float:
    with observer(running.target):
        return statistics.median(running.time_one_ns() for _ in range(_RUNS_IN_A_TURN))


@contextmanager
def _bpf_statistics() -> Iterator[None]:
    """On for as long as the descriptor is open. They add two clock readings to each run."""
    bpf_call, enable_statistics = {"x86_64": 321, "aarch64": 280}[platform.machine()], 32
    run_time = ctypes.c_uint32(0)
    descriptor = ctypes.CDLL(None).syscall(bpf_call, enable_statistics, ctypes.byref(run_time), 4)
    if descriptor < 0:
        raise LabError("the kernel's BPF statistics cannot be turned on")
    try:
        yield
    finally:
        os.close(descriptor)


def _print_profile(running: Running) -> None:
    with pgiotop()(running.target) as pid, _bpf_statistics():
        assert pid is not None
        own_ids = set(re.findall(r"prog_id:\s*(\d+)", " ".join(descriptor_details(pid))))
        before_ns, began_s = cpu_ns(pid), os.times().elapsed
        for _ in range(_RUNS_IN_A_TURN):
            running.time_one_ns()
        share = (cpu_ns(pid) - before_ns) / 1e9 / (os.times().elapsed - began_s)
        programs = json.loads(run("bpftool", "--json", "prog", "show"))

    print(f"  pgiotop's own process: {share:.1%} of a core. Its programs, by the kernel's account:")
    for program in sorted(programs, key=lambda program: -int(program.get("run_time_ns", 0))):
        if str(program["id"]) in own_ids and program.get("run_cnt", 0) >= 100:
            print(f"    {program['name']:22}{program['run_cnt']:10} runs"
                  f"{program['run_time_ns'] / program['run_cnt']:8.0f} ns each")


def compare(case: Case, rounds: int) -> None:
    peers = peers_on_path(case.peers)
    observers: dict[str, Observer] = {
        "nothing": nothing, "nothing, again": nothing, "pgiotop": pgiotop(),
        **({"pgiotop --deep": pgiotop("--deep")} if case.also_deep else {}), **peers,
    }
    times_ns: dict[str, list[float]] = {name: [] for name in observers}
    with case.start() as running:
        running.time_one_ns()
        for _ in range(rounds):
            for name in random.sample(list(observers), len(observers)):
                times_ns[name].append(_take_turn(running, observers[name]))

        plain_ns = times_ns.pop("nothing")
        print(f"\n{case.title}: {statistics.median(plain_ns):.0f} ns a {case.unit} unobserved")
        added_ns = {}
        for name, observed_ns in times_ns.items():
            pairs = list(zip(observed_ns, plain_ns))
            ratio = _median_with_interval([observed / plain for observed, plain in pairs])
            added = _median_with_interval([observed - plain for observed, plain in pairs])
            added_ns[name] = added[0]
            print(f"  {name:16}time x", "{:.3f} [{:.3f}, {:.3f}]".format(*ratio),
                  "  added {:6.0f} ns [{:.0f}, {:.0f}]".format(*added))
        if peers:
            cheapest = min(peers, key=lambda name: added_ns[name])
            print(f"  pgiotop adds {added_ns['pgiotop'] / added_ns[cheapest]:.2f} of what"
                  f" {cheapest} adds")
        _print_profile(running)
