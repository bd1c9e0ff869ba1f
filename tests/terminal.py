"""A program in a real terminal emulator: a private tmux server with one pane."""

import os
import re
import shlex
import subprocess
import time
from pathlib import Path

PATIENCE_S = 30  # only keeps a failure from hanging
SAVED_SCREENS = Path(__file__).parent / "screens"


def eventually(observe, is_wanted):
    """Returns the first observation that is wanted, or else the last."""
    deadline = time.monotonic() + PATIENCE_S
    while not is_wanted(seen := observe()) and time.monotonic() < deadline:
        time.sleep(0.02)
    return seen


def layout_of(screen):
    """The screen less what changes for reasons other than the console's own."""
    for pattern, replacement in [
        # How far a replay has read depends on how well this version of zstd compresses.
        (r"file \d+%", "file NN%"),
        # A finding's words, in the preview and in the detail, where they move all that follows.
        (r"^([a-z-]+) .*\n(?=Depth over time)", "\\1 ...\n"),
        (r"^(Findings .*\n)(.*\n)*(?=\? Help)", "\\1...\n"),
    ]:
        screen = re.sub(pattern, replacement, screen, flags=re.MULTILINE)
    return screen


class Terminal:
    """Runs an interactive shell in `directory`, so that job control works as it does for users."""

    def __init__(self, directory, size):
        self.directory = directory
        environment = {"PATH": os.environ["PATH"], "LC_ALL": "C.UTF-8", "TZ": "UTC"}
        width, height = size
        self.tmux("-f", "/dev/null", "new-session", "-d", "-x", width, "-y", height,
                  "-c", directory, "bash --norc --noprofile +o history", env=environment)

    def tmux(self, *arguments, **options):
        command = ["tmux", "-u", "-S", "tmux", *map(str, arguments)]
        return subprocess.run(command, cwd=self.directory, check=True, capture_output=True,
                              text=True, **options).stdout

    def close(self):
        self.tmux("kill-server")

    def start(self, *command, before="", after=""):
        """The shell prints the exit status afterwards."""
        line = f"{before} {shlex.join(map(str, command))} {after}"
        (self.directory / "command").write_text(line)
        self.wait_for("^bash")
        self.press('clear; eval "$(<command)"; echo "status=$?"', "Enter")

    def press(self, *keys):
        """Each is one of tmux's key names, or else text to type."""
        self.tmux("send-keys", "--", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def property(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def program_pid(self):
        shell = self.property("pane_pid")
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def wait_until(self, is_wanted, what="the wanted state"):
        """A screen can be caught half drawn, so assert through this and not on what it returns."""
        text = eventually(self.text, is_wanted)
        assert is_wanted(text), f"{what} is not on:\n{text}"
        return text

    def wait_for(self, pattern):
        """Returns the match."""
        def search(text):
            return re.search(pattern, text, re.MULTILINE)
        return search(self.wait_until(search, repr(pattern)))

    def expect_screen(self, name):
        """Compares with tests/screens/NAME.txt, which SAVE_SCREENS=1 writes anew."""
        def observe():
            return layout_of(self.text())
        path = SAVED_SCREENS / f"{name}.txt"
        if os.environ.get("SAVE_SCREENS"):
            time.sleep(0.7)
            path.write_text(observe())
        saved = path.read_text()
        assert eventually(observe, lambda text: text == saved) == saved

    def expect_restored(self, status):
        """Returns what the program left on the screen."""
        found = self.wait_for(r"status=(\d+)\nbash")
        assert int(found[1]) == status, found.string
        flags = ("alternate_on", "cursor_flag", "keypad_cursor_flag")
        assert [self.property(flag) for flag in flags] == ["0", "1", "0"]
        self.press("stty -a >modes; echo saved=$?", "Enter")
        self.wait_for("saved=0")
        assert {"icanon", "echo", "ixon"} <= set((self.directory / "modes").read_text().split())
        return found.string
