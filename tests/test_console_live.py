"""The console on a real server."""

import re

from lab import BITMAP_SCAN, index_scan
from observe import PGIOTOP, csv_rows, replay

pytest_plugins = ["console_fixtures"]

SCAN = index_scan("rnd", limit=500)


def test_counts_and_records_while_paused(terminals, cluster):
    session = cluster.connect()
    session.run(SCAN)
    session.io()
    cluster.evict("t")
    terminal = terminals((120, 30))
    terminal.start(PGIOTOP, "-p", session.pid, "-i", 0.1)
    terminal.wait_for(rf"io_uring direct(.*\n)+> *{session.pid} ")
    terminal.press(".")
    terminal.wait_for("only in a replay")
    terminal.press("a", "w")
    terminal.wait_for(r"LIVE REC 0")
    terminal.press("Space")
    paused = terminal.wait_for(r"PAUSED REC \S+ ")[0]

    before = session.io()
    session.run(SCAN)
    reads = (session.io() - before).reads
    assert reads >= 500
    terminal.press("2")
    terminal.wait_for(r"\[2 ")
    terminal.press("1")
    terminal.wait_for(rf"{paused}(.*\n)+\[1 (.*\n)+> *{session.pid} +0 ")

    terminal.press("Space")
    terminal.wait_for(rf"^> *{session.pid} +{reads} ")
    terminal.press("w", "2", "/", "order by rnd", "Enter", "a", "Enter")
    terminal.wait_for(r"idle.*since start(.*\n)+stall│.*[▁-█]")
    terminal.press("1", "a", "s", "q")
    left = terminal.expect_restored(0)
    capture, table = (terminal.directory / re.search(rf"{verb} (\S+)", left)[1]
                      for verb in ("recorded", "saved"))
    assert replay(capture)["total"]["reads"] == reads
    assert [row["reads"] for row in csv_rows(table.read_text())] == [str(reads)]


def test_a_baseline_shows_the_effect_of_a_set(terminals, clusters):
    cluster = clusters(io_method="worker")
    session = cluster.connect(effective_io_concurrency=1)
    terminal = terminals((160, 40))
    terminal.start(PGIOTOP, "-D", cluster.pgdata, "-i", 0.1)
    terminal.wait_for("worker direct  eic 16  workers 3")
    terminal.press("/", f"backend {session.pid}", "Enter", "a")

    def scan_cold():
        cluster.evict("t")
        session.run(BITMAP_SCAN)
        terminal.wait_for(r"FROM t .* idle \S+, since")

    scan_cold()
    terminal.press("b")
    terminal.wait_for("baseline")
    session.set(effective_io_concurrency=32)
    scan_cold()
    terminal.wait_for("1→32 effective_io_concurrency")
    terminal.wait_for("^ +32│╌ effective_io_concurrency")
    terminal.press("B", "3", "Home")
    terminal.wait_for(r"^> +~?\d+\.\dk .* \d+/\d+$")
    terminal.press("4")
    terminal.wait_for(r"^[> ] +~?\d+\.\dk .* io worker \d+$")
    terminal.wait_for(r"^[> ] +~?\d+\.\dk .* device \d+:\d+$")


def test_the_timeline_pans_over_reads_since_the_last_interval(terminals, cluster):
    session = cluster.connect()
    cluster.evict("t")
    terminal = terminals()
    terminal.start(PGIOTOP, "-p", session.pid, "-i", 600)
    terminal.wait_for(r"LIVE .* cost \d")
    session.run(BITMAP_SCAN)

    def shows_the_reads(text):
        terminal.press("C-l")  # nothing else redraws the screen before the next interval
        return "stall│" in text
    terminal.wait_until(shows_the_reads)
    terminal.press("Space", "Enter", "z" * 20)
    axis = r"\(10us a column\)(?:.*\n)+stall│.*\n +(\d:\d\d\.\d{4}) (?:.*\n)+.*Esc Back"
    first_time = terminal.wait_for(axis)[1]
    terminal.press(*["Left"] * 20)  # well past what a half-drawn, coarser axis could have shown
    terminal.wait_until(lambda text: (found := re.search(axis, text)) and found[1] < first_time)


def test_figures_stay_when_the_backend_exits(terminals, cluster):
    session = cluster.connect()
    terminal = terminals()
    terminal.start(PGIOTOP, "-p", session.pid)
    terminal.wait_for(rf"^> *{session.pid} ")
    session.run(SCAN)
    session.close()
    terminal.wait_for(r"ENDED(.*\n)+.*cumulative(.*\n)+.*exited, since start")
    terminal.press("q")
    assert "exited" in terminal.expect_restored(0)


def test_a_limit_ends_the_console(terminals, cluster):
    terminal = terminals()
    terminal.start(PGIOTOP, "-D", cluster.pgdata, "--duration", 0.3)
    assert "TIME" not in terminal.expect_restored(0)


def test_a_command_has_the_terminal_first(terminals, cluster):
    terminal = terminals()
    script = "echo ready; read word; echo got $word; exit 7"
    terminal.start(PGIOTOP, "-D", cluster.pgdata, "--", "sh", "-c", script)
    terminal.wait_for("ready")
    terminal.press("quit", "Enter")
    terminal.wait_for("ENDED")
    terminal.press("q")
    assert "got quit" in terminal.expect_restored(7)
