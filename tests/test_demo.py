"""tools/demo, as a newcomer runs it."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from lab.cache import CACHE_DIRECTORY
from lab.processes import children_of
from observe import replay
from reproductions import ids_of
from terminal import Terminal

DEMO = Path(__file__).resolve().parents[1] / "tools" / "demo"


def demo(*arguments, status=0, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "PG_CONFIG"}
    result = subprocess.run([DEMO, *arguments], stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, env={**inherited, **environment}, timeout=900)
    assert result.returncode == status, result.stderr
    assert all(len(line) <= 72 for line in result.stdout.splitlines())
    return result


def assert_cluster_is_gone(pid, pgdata):
    assert not Path(f"/proc/{pid}").exists() and not Path(pgdata).parent.exists()


def test_without_a_terminal_it_reports_on_three_scans():
    report = demo().stdout
    for statement, finding in [("FROM healthy", "healthy"), ("ORDER BY rnd", "no-prefetch"),
                               ("stream_scan", "lookahead-drains")]:
        assert re.search(rf"{statement}[^*]*\* ([a-z-]+)", report)[1] == finding, report
    assert re.search("^yielding +", report, re.MULTILINE)
    assert_cluster_is_gone(*re.search(r"\(PID (\d+)\) in (\S+)", report).groups())


def test_on_a_terminal_it_opens_the_console_and_ctrl_c_cleans_up(tmp_path):
    terminal = Terminal(tmp_path, (100, 30))
    try:
        terminal.start("env", f"PGIOTOP_LAB_CACHE={CACHE_DIRECTORY}", DEMO, before="trap : INT;")
        for pattern in "LIVE", "no-prefetch +SELECT", "lookahead-drains +SELECT":
            terminal.wait_for(pattern)
        (postmaster,) = [pid for pid in children_of(terminal.program_pid())
                         if Path(f"/proc/{pid}/comm").read_text() == "postgres\n"]
        pgdata = Path(f"/proc/{postmaster}/cmdline").read_text().split("\0")[2]
        assert Path(pgdata, "PG_VERSION").exists()
        terminal.press("C-c")
        terminal.expect_restored(130)
    finally:
        terminal.close()
    assert_cluster_is_gone(postmaster, pgdata)


def test_pg_config_picks_the_build(tmp_path):
    (tmp_path / "postgres").touch()
    (tmp_path / "pg_config.h").write_text("#define PG_VERSION_NUM 170002\n")
    pg_config = tmp_path / "pg_config"
    pg_config.write_text(f"#!/bin/sh\necho {tmp_path}; echo {tmp_path}\n")
    pg_config.chmod(0o755)
    assert "names PostgreSQL 17" in demo(status=1, PG_CONFIG=str(pg_config)).stderr


def test_yield_scenario(tmp_path):
    output = demo("yield", "--keep", tmp_path).stdout
    for batch in 7, 12, 25:
        assert re.search(rf"^yield-{batch}\n(  .*\n)*.*draining, every {batch} blocks", output,
                         re.MULTILINE), output
    assert "REGRESSION" in output
    assert "lookahead-drains" not in ids_of(replay(tmp_path / "no-yield.pgio"))


@pytest.mark.slow
def test_prefetch_scenario():
    output = demo("prefetch").stdout
    for concurrency in 0, 10, 100:
        assert f"concurrency-{concurrency}\n  * no-prefetch" in output
    assert "effective_io_concurrency=100" in output


@pytest.mark.slow
def test_descending_scenario():
    output = demo("descending").stdout
    for method in "io_uring", "worker":
        assert f"{method}-descending\n  * backward-scan" in output
        assert f"$ pgiotop diff {method}-random.pgio {method}-descending.pgio" in output
    assert len(re.findall(r"^backward_ratio +0% +100%", output, re.MULTILINE)) == 2
