"""Shows pgiotop at work on a throwaway cluster of PostgreSQL 18 or newer: the build that PG_CONFIG
names, or else a private copy of Debian's."""

import argparse
import os
import signal
import sys
from pathlib import Path

from ..builds import get_build
from ..cleanup import CleanupStack
from ..commands import LabError
from .live import show_live
from .scenarios import SCENARIOS


def parse_arguments() -> argparse.Namespace:
    help_lines = [("live", show_live.__doc__)]
    help_lines += [(name, scenario.__doc__) for name, scenario in SCENARIOS.items()]
    parser = argparse.ArgumentParser(
        prog="tools/demo",
        description=__doc__,
        epilog="\n".join(["scenarios:", *(f"  {name:12}{text}" for name, text in help_lines)]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("scenario", nargs="?", default="live", choices=["live", *SCENARIOS])
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="leave a recorded scenario's captures in DIR"
    )
    arguments = parser.parse_args()
    if arguments.keep and arguments.scenario == "live":
        parser.error("the live scenario records nothing to keep")
    return arguments


def show(scenario: str, keep: Path | None) -> None:
    build = get_build("pg_config" if os.environ.get("PG_CONFIG") else "18")
    if build.major < 18:
        raise LabError(f"PG_CONFIG names PostgreSQL {build.major}; the demo needs 18 or newer")
    if scenario == "live":
        show_live(build)
        return
    with CleanupStack() as cleanup:
        captures = keep or cleanup.make_directory()
        captures.mkdir(parents=True, exist_ok=True)
        SCENARIOS[scenario](build, captures)


def main() -> int:
    arguments = parse_arguments()
    try:
        show(arguments.scenario, arguments.keep)
    except (LabError, OSError) as error:
        print(f"tools/demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
