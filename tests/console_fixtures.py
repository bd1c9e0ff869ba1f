"""Fixtures that the console's test files share."""

import pytest

from console_story import write_story
from observe import PGIOTOP
from terminal import Terminal


@pytest.fixture(scope="session")
def story_capture(tmp_path_factory):
    return write_story(tmp_path_factory.mktemp("story") / "story.pgio")


@pytest.fixture
def terminals(tmp_path_factory):
    opened = []

    def open_terminal(size=(80, 24)):
        opened.append(Terminal(tmp_path_factory.mktemp("terminal"), size))
        return opened[-1]
    yield open_terminal
    for terminal in opened:
        terminal.close()


@pytest.fixture
def console(terminals, story_capture):
    """console() is a terminal with the story paused at its fourth second, on the first row."""
    def open_console(size=(80, 24), capture=story_capture, at=4, before=""):
        terminal = terminals(size)
        terminal.start(PGIOTOP, "-r", capture, before=before)
        terminal.wait_for("Help")
        terminal.press("g", str(at), "Enter")
        terminal.wait_for(f"PAUSED 0:{at:02}")
        terminal.press("Home")
        return terminal
    return open_console
