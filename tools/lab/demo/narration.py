"""What a scenario prints around pgiotop's own output."""

import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .pgiotop import report_of

_LINE_COLUMNS = 72

# By title, which is pgiotop's own: the metric and its format.
_FIGURES = {
    "ACTIVE": ("active_ms", "{:.0f}ms"),
    "READS": ("reads", "{}"),
    "PRE%": ("prefetch_hit_ratio", "{:.0%}"),
    "DEPTH": ("depth_avg", "{:.1f}"),
    "DSTALL": ("depth_at_stall_avg", "{:.1f}"),
    "STALLS": ("stalls", "{}"),
    "STALL": ("stall_ms", "{:.0f}ms"),
}


def say(text: str) -> None:
    print(textwrap.fill(" ".join(text.split()), _LINE_COLUMNS), end="\n\n", flush=True)


def show_table(titles: Sequence[str], rows: Mapping[Path, Sequence[str]]) -> None:
    """A row for each capture."""
    lines = [["", *titles], *([capture.stem, *cells] for capture, cells in rows.items())]
    widths = [max(map(len, column)) for column in zip(*lines)]
    for name, *cells in lines:
        print(name.ljust(widths[0]), *map(str.rjust, cells, widths[1:]), sep="  ")
    print(flush=True)


def show_overview(captures: Sequence[Path]) -> None:
    """The main figures of each capture's report, and then its findings."""
    reports = {capture: report_of(capture) for capture in captures}
    show_table(list(_FIGURES), {
        capture: [figure(report["total"], *how) for how in _FIGURES.values()]
        for capture, report in reports.items()
    })
    for capture, report in reports.items():
        print(capture.stem)
        for finding in report["findings"]:
            print(textwrap.fill(f"{finding['id']}: {finding['summary']}", _LINE_COLUMNS,
                                initial_indent="  * ", subsequent_indent="    "))
    print(flush=True)


def figure(total: Mapping[str, Any], metric: str, pattern: str) -> str:
    return "-" if total[metric] is None else pattern.format(total[metric])
