"""diff: its verdict on made-up and real runs, its forms, and the manual's bisect recipe."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from captures import DIRECT, IN_READ_CALL, SYNCHRONOUS, Capture
from example_captures import one_scan
from lab import stream_scan
from observe import PGIOTOP, pgiotop, running

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "diff.md"
GAP_WAIT_EVENTS = 1 << 4
BLOCKS = 6000
YIELD_BATCHES = (7, 12, 25)
BISECT_SKIP = 125


def compared(before, after):
    return json.loads(pgiotop("diff", before, after, "--format", "json").stdout)


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    return one_scan(tmp_path_factory.mktemp("diff") / "healthy.pgio")


@pytest.mark.parametrize("change, regression", [
    ({}, False),
    ({"reads": 5000}, False),
    ({"latency": 0.01}, False),
    ({"depth": 32}, False),
    ({"batch": 7}, True),
    ({"batch": 25}, True),
    ({"depth": 1}, True),
    ({"batch": 7, "latency": 0.0001}, True),
], ids=str)
def test_verdict_rests_on_depth_and_not_on_time(healthy, tmp_path, change, regression):
    after = one_scan(tmp_path / "after.pgio", **change)
    assert compared(healthy, after)["regression"] is regression
    assert ("REGRESSION" in pgiotop("diff", healthy, after).stdout) is regression
    pgiotop("diff", healthy, after, "--fail-on-regression", status=3 if regression else 0)


def test_an_improvement_is_no_regression(healthy, tmp_path):
    assert compared(one_scan(tmp_path / "yield.pgio", batch=7), healthy)["regression"] is False


def test_a_yield_that_was_there_before_is_no_regression(tmp_path):
    before = one_scan(tmp_path / "before.pgio", batch=7)
    after = one_scan(tmp_path / "after.pgio", batch=7, reads=3000, latency=0.004)
    assert compared(before, after)["regression"] is False


def test_more_calls_of_a_short_scan_are_no_regression(tmp_path):
    before = one_scan(tmp_path / "before.pgio", reads=300)
    after = one_scan(tmp_path / "after.pgio", reads=9000, calls=30)
    assert compared(before, after)["regression"] is False


def test_turning_synchronous_is_a_regression_even_at_the_same_depth(tmp_path):
    capture = Capture()
    capture.server()
    backend = capture.backend(201)
    backend.statement(0.01, "SELECT 1", until=0.95)
    for i in range(900):
        at = 0.02 + i * 0.001
        backend.read(at, at + 0.0009, i * 3, flags=DIRECT | SYNCHRONOUS)
        backend.stall(at + 1e-5, at + 0.0008, IN_READ_CALL)
    result = compared(
        one_scan(tmp_path / "before.pgio", depth=1), capture.write(tmp_path / "after.pgio", 1))
    assert result["regression"] and "asked for ahead" in result["reason"]


@pytest.mark.parametrize("flaw, words", [
    ({"lost": 3}, "lost 3 events"),
    ({"reads": 100}, "read 100 blocks"),
    ({"gaps": GAP_WAIT_EVENTS}, "stalls is unknown"),
], ids=str)
def test_no_verdict_on_doubtful_captures(healthy, tmp_path, flaw, words):
    flawed = one_scan(tmp_path / "flawed.pgio", batch=7, **flaw)
    for pair in (healthy, flawed), (flawed, healthy):
        assert compared(*pair)["regression"] is None
        result = pgiotop("diff", *pair, "--fail-on-regression", status=1)
        assert words in result.stderr and "No verdict" in result.stdout


def test_no_verdict_on_a_damaged_capture(healthy, tmp_path):
    content = bytearray(healthy.read_bytes())
    content[len(content) // 2] ^= 0xFF
    damaged = tmp_path / "damaged.pgio"
    damaged.write_bytes(content)
    for after in damaged, tmp_path / "missing.pgio":
        result = pgiotop("diff", healthy, after, "--fail-on-regression", status=1)
        assert result.stdout == "" and after.name in result.stderr


def test_figures_are_per_block_and_per_call(healthy, tmp_path):
    after = one_scan(tmp_path / "after.pgio", reads=3000, calls=10, depth=4, io_method="worker")
    result = compared(healthy, after)
    assert result["metrics"]["stalls"] == {
        "before": 1000, "after": 3000, "per_block": {"before": 1, "after": 1}}
    assert result["metrics"]["depth_max"] == {"before": 16, "after": 4}
    assert result["settings"] == {
        "io_method": {"before": "io_uring", "after": "worker"},
        "effective_io_concurrency": {"before": "16", "after": "4"}}
    assert result["statements"] == [
        {"query": "SELECT count(*) FROM orders", "blocks_per_call": {"before": 1000, "after": 300}}]
    assert len(result["after"]["total"]["depth_histogram"]) == 5

    text = pgiotop("diff", healthy, after).stdout
    assert "effective_io_concurrency: 16 -> 4" in text and "Active time by depth" in text
    assert re.search(r"^stalls per block +1 +1 +same$", text, re.MULTILINE)
    assert re.search(r"FROM orders +1.0k +300 +-70%$", text, re.MULTILINE)


def test_findings_that_appeared_and_went(healthy, tmp_path):
    tiny = one_scan(tmp_path / "tiny.pgio", reads=5)
    forth, back = compared(healthy, tiny)["findings"], compared(tiny, healthy)["findings"]
    assert [finding["id"] for finding in forth["appeared"]] == ["insufficient-data"]
    assert forth["went"] and (forth["went"], forth["appeared"]) == (back["appeared"], back["went"])
    assert compared(healthy, healthy)["findings"] == {"appeared": [], "went": []}


@contextmanager
def busy_process():
    with subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", "sh", "-c", "while :; do :; done"]) as process:
        try:
            yield
        finally:
            process.kill()


def tally_verdicts(cluster, directory, rounds):
    """How often each kind of run is flagged against a healthy one made just before."""
    flagged = Counter()
    with cluster.connect() as session:
        def record(name, blocks=BLOCKS, **arguments):
            cluster.evict("t")
            path = directory / f"{name}.pgio"
            with running("record", "-p", session.pid, "-o", path):
                session.run(stream_scan("ascending", blocks=blocks, **arguments))
            return path

        cluster.warm_up(session, stream_scan("ascending"))
        for number in range(rounds):
            before = record("before")
            for name, arguments in {
                "yield": {"batch_blocks": YIELD_BATCHES[number % len(YIELD_BATCHES)]},
                "rerun": {},
                "longer": {"blocks": 4 * BLOCKS},
            }.items():
                result = compared(before, record(name, **arguments))
                print(name, result["regression"], result["reason"])
                flagged[name, result["regression"]] += 1
    return flagged


@pytest.mark.parametrize("server, load, rounds", [
    pytest.param({}, nullcontext, 1, id="once"),
    *(pytest.param({"io_method": method}, load, 20, id=f"{method}-{name}", marks=pytest.mark.slow)
      for method in ("io_uring", "worker")
      for name, load in (("alone", nullcontext), ("busy", busy_process))),
])
def test_a_real_yield_is_flagged_and_healthy_runs_are_not(clusters, tmp_path, server, load, rounds):
    with load():
        flagged = tally_verdicts(clusters(**server), tmp_path, rounds)
    assert flagged == {("yield", True): rounds, ("rerun", False): rounds, ("longer", False): rounds}


def write_script(path, body):
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def test_the_manuals_recipe_finds_the_commit(cluster, tmp_path):
    """Each commit holds a workload, which stands in for a build of the server."""
    good = stream_scan("ascending", blocks=BLOCKS).sql
    bad = stream_scan("ascending", blocks=BLOCKS, batch_blocks=12).sql
    history = [good, good, "SELECT no_such_function()", "SELECT 'reads nothing'", good, bad, bad]

    source = tmp_path / "source"
    source.mkdir()
    (recipe,) = re.findall(r"```sh\n#!/bin/sh\n(.*?)```", MANUAL.read_text(), re.DOTALL)
    write_script(tmp_path / "bisect.sh", recipe)
    write_script(tmp_path / "sudo", 'exec "$@"')
    write_script(tmp_path / "psql", f'PATH={shlex.quote(os.environ["PATH"])}\n'
                 f'for file; do :; done\nexec {shlex.join(cluster.psql())} "$1" "$2" "$3" <"$file"')
    write_script(tmp_path / "prepare", f"cp scan.sql {tmp_path}/workload.sql && " + shlex.join(
        cluster.psql("-c", "SELECT pg_buffercache_evict_relation('t')")))
    (tmp_path / "pgiotop").symlink_to(PGIOTOP)
    environment = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}", "PGDATA": str(cluster.pgdata),
        **{f"GIT_{role}_{field}": "test" for role in ("AUTHOR", "COMMITTER")
           for field in ("NAME", "EMAIL")}}

    def shell(command, status=0):
        result = subprocess.run(
            command, shell=True, cwd=source, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout.strip()

    shell("git init -q")
    commits = []
    for number, statement in enumerate(history):
        (source / "scan.sql").write_text(statement)
        commits.append(shell(f"git add . && git commit -q --allow-empty -m {number} && "
                             "git rev-parse HEAD"))

    # With no good.pgio yet the tool fails, which must skip the commit too.
    shell(f"git checkout -q {commits[0]} && ../bisect.sh", status=BISECT_SKIP)
    (tmp_path / "new.pgio").rename(tmp_path / "good.pgio")
    for commit in commits[2:4]:
        shell(f"git checkout -q {commit} && ../bisect.sh", status=BISECT_SKIP)

    shell(f"git bisect start {commits[-1]} {commits[0]} && git bisect run {tmp_path}/bisect.sh")
    assert shell("git rev-parse refs/bisect/bad") == commits[5]
    assert "git bisect skip" in shell("git bisect log")
