"""The console in awkward terminals, and how it gives them back."""

import os
import pty
import re
import select
import signal
import subprocess

import pytest

from observe import PGIOTOP
from terminal import PATIENCE_S

pytest_plugins = ["console_fixtures"]

HOSTILE_DETAIL = ("/", "owned", "Enter", "Enter")


def colour_codes(terminal):
    sequences = re.findall(r"\x1b\[([\d;]*)m", terminal.text("-e"))
    codes = {int(code or 0) for sequence in sequences for code in sequence.split(";")}
    return codes - {*range(30), 39, 49}


def test_colours_suit_light_and_dark_backgrounds(console):
    red, green, magenta, cyan = 31, 32, 35, 36
    terminal = console()
    terminal.expect_screen("backends")
    assert colour_codes(terminal) == {red, green, magenta, cyan}


def test_no_color_loses_nothing_but_colour(console):
    terminal = console(before="NO_COLOR=1")
    terminal.expect_screen("backends")
    assert colour_codes(terminal) == set()


def test_ascii_locale(console):
    terminal = console(before="LC_ALL=C")
    terminal.press("Down")
    terminal.expect_screen("ascii")
    assert terminal.text().isascii()


@pytest.mark.parametrize("name, keys", [("hostile-statement", HOSTILE_DETAIL),
                                        ("hostile-relation", ("3", "End"))])
def test_hostile_text_stays_text(console, name, keys):
    terminal = console((100, 24))
    terminal.press(*keys)
    terminal.expect_screen(name)
    assert terminal.property("pane_title") != "owned"


@pytest.mark.parametrize("key, screen", [("C-l", "backends"), ("Enter", "detail"),
                                         ("?", "help-first-page")])
def test_resizing(console, key, screen):
    terminal = console()
    terminal.press(key)
    for width, height in [(1, 1), (300, 80), (7, 30), (300, 2), (13, 5), (40, 10), (131, 19)]:
        terminal.resize(width, height)
        if width >= 40:
            terminal.wait_for(rf"\A(.*\n){{{height - 1}}}\? Help")
    terminal.resize(80, 24)
    terminal.expect_screen(screen)


def test_suspend_and_resume_at_another_size(console):
    terminal = console((100, 30))
    terminal.press("C-z")
    terminal.expect_restored(128 + signal.SIGTSTP)
    terminal.resize(80, 24)
    terminal.press("fg", "Enter")
    terminal.expect_screen("backends")
    terminal.press("Down")
    terminal.wait_for("2/8")


@pytest.mark.parametrize("key", ["q", "C-c"])
def test_keys_that_quit_restore_the_terminal(console, key):
    terminal = console()
    terminal.press("C-s", key)
    terminal.expect_restored(0)


@pytest.mark.parametrize("number, status", [(signal.SIGTERM, 0), (signal.SIGHUP, 0),
                                            (signal.SIGABRT, 128 + signal.SIGABRT)])
def test_signals_restore_the_terminal(console, number, status):
    terminal = console(before="ulimit -c 0;")
    os.kill(terminal.program_pid(), number)
    terminal.expect_restored(status)


def test_exits_when_its_terminal_closes_without_a_signal(story_capture):
    ours, its = pty.openpty()
    with subprocess.Popen([PGIOTOP, "-r", story_capture], stdin=its, stdout=its, stderr=its,
                          start_new_session=True, env={**os.environ, "TERM": "xterm"}) as process:
        try:
            os.close(its)
            shown = b""
            while b"Help" not in shown:
                assert select.select([ours], [], [], PATIENCE_S)[0]
                shown += os.read(ours, 4096)
            os.close(ours)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()


@pytest.mark.parametrize("before, after, remark", [
    ("TERM=no-such-terminal", "", "TERM=no-such-terminal is unknown"),
    ("env -u TERM", "", "is unknown"),
    ("TERM=dumb", "", ""),
    ("", "-b", ""),
    ("", "| cat", ""),
    ("", "-o lines && cat lines", ""),
])
def test_plain_lines_instead(terminals, story_capture, before, after, remark):
    terminal = terminals((200, 24))
    terminal.start(PGIOTOP, "-r", story_capture, "-n", 1, before=before, after=after)
    text = terminal.expect_restored(0)
    assert re.search(r"^TIME +PID", text, re.MULTILINE) and remark in text


def test_a_failure_to_start_is_left_on_the_screen(terminals):
    terminal = terminals()
    terminal.start(PGIOTOP, "-r", "missing.pgio")
    assert "missing.pgio" in terminal.expect_restored(1)
