"""Running other programs, quietly unless they fail."""

import os
import shlex
import subprocess
from pathlib import Path

Argument = str | Path

# The caller's PGHOST, PGDATA and the like must not steer anything towards another cluster.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("PG")},
    "PATH": os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin",
    "LC_ALL": "C",
}


class LabError(Exception):
    """The lab could not provide what was asked for; the message says why."""


def run(*argv: Argument, stdin: str = "") -> str:
    """Returns the command's output."""
    words = [str(word) for word in argv]
    try:
        result = subprocess.run(words, input=stdin, capture_output=True, text=True, env=ENVIRONMENT)
    except FileNotFoundError:
        raise LabError(f"{words[0]} is not installed; see tools/setup") from None
    if result.returncode != 0:
        raise LabError(f"{shlex.join(words)} failed:\n{last_lines(result.stdout + result.stderr)}")
    return result.stdout.strip()


def last_lines(text: str) -> str:
    return "\n".join(text.splitlines()[-25:])
