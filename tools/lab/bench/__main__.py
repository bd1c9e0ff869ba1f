"""Measures what pgiotop costs. It wants the machine to itself. Peers are used if on the PATH."""

import argparse
import os
import platform
import signal
import subprocess
import sys

from ..commands import LabError
from .footprint import MEASUREMENTS
from .overhead import compare
from .workloads import CASES


def parse_arguments() -> argparse.Namespace:
    names = [*CASES, *MEASUREMENTS]
    parser = argparse.ArgumentParser(
        prog="tools/bench", description=__doc__, epilog="names: " + ", ".join(names)
    )
    parser.add_argument("names", nargs="*", metavar="NAME",
                        help="what to measure, or the start of its name; by default everything")
    parser.add_argument("--rounds", type=int, default=20, help="of each comparison (default 20)")
    parser.add_argument("--seconds", type=int, default=30,
                        help="for which CPU and memory are followed (default 30)")
    arguments = parser.parse_args()
    for start in arguments.names:
        if not any(name.startswith(start) for name in names):
            parser.error(f"no name starts with {start!r}; --help lists them")
    if arguments.rounds < 2 or arguments.seconds < 2:
        parser.error("--rounds and --seconds must be at least 2")
    arguments.names = [name for name in names if name.startswith(tuple(arguments.names or [""]))]
    return arguments


def main() -> int:
    arguments = parse_arguments()
    print(f"Linux {platform.release()}, {os.cpu_count()} CPUs. Medians of {arguments.rounds} paired"
          " rounds, with 95% intervals.")
    try:
        for name in arguments.names:
            if name in CASES:
                compare(CASES[name], arguments.rounds)
            else:
                MEASUREMENTS[name](arguments.seconds)
            sys.stdout.flush()
    except (LabError, OSError, subprocess.CalledProcessError) as error:
        print(f"tools/bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
