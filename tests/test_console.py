"""The console's views and keys, on a replay in tmux. SAVE_SCREENS=1 rewrites tests/screens/."""

import re

import pytest

import console_story as story
from observe import PGIOTOP, csv_rows, replay

pytest_plugins = ["console_fixtures"]

SMALL, USUAL, LARGE = (40, 10), (80, 24), (200, 50)
BRIEF = ("/", "brief", "Enter")
ALL_PIDS = [101, 201, *range(4101, 4107)]


def expect_pids(terminal, pids):
    """The table starts with these rows."""
    def is_wanted(text):
        listed = re.findall(r"^[> ] *(\d{3,4})  +\d", text, re.MULTILINE)
        return list(map(int, listed[:len(pids)])) == pids
    terminal.wait_until(is_wanted, str(pids))


@pytest.mark.parametrize("name, size, keys", [
    ("backends", USUAL, []),
    ("backends-small", SMALL, []),
    ("backends-large", LARGE, []),
    ("statements", USUAL, ["2", "Home"]),
    ("relations", USUAL, ["3", "Home"]),
    ("workers", USUAL, ["4", "End"]),
    ("detail", USUAL, ["Enter"]),
    ("detail-small", SMALL, ["Enter"]),
    ("detail-large-zoomed", LARGE, ["Enter", *"zzzzzz"]),
    ("detail-of-ended-statement", USUAL, ["2", *BRIEF, "Enter"]),
    ("detail-of-relation", (80, 20), ["3", "Home", "Enter"]),
    ("detail-of-worker", USUAL, ["4", "End", "Enter"]),
    ("cumulative", USUAL, ["a"]),
    ("filter-typed", USUAL, ["/", "COUNTX", "BSpace"]),
    ("baseline", (120, 30), [*BRIEF, "Escape", "b", ".", "."]),
    ("baseline-detail", LARGE, [*BRIEF, "b", ".", ".", ".", "Enter"]),
    ("lost-events", USUAL, ["g", "11", "Enter"]),
    ("help-keys", (100, 56), ["?"]),
])
def test_screen(console, name, size, keys):
    terminal = console(size)
    terminal.press("C-l", *keys)
    terminal.expect_screen(name)


def squeezed(text):
    return "".join(text.split())


def test_the_detail_says_what_the_report_says(console, story_capture):
    (statement,) = [row for row in replay(story_capture)["statements"] if "events" in row["query"]]
    terminal = console((80, 150))
    terminal.press("}", "2", "a", "/", "events", "Enter", "Enter")
    parts = [finding[part] for finding in statement["findings"]
             for part in ("id", "summary", "evidence", "advice")]
    parts += [f"{name} is unknown: {statement['unknown'][name]}"
              for name in ("os_cache_hit_ratio", "lookahead_avg")]
    terminal.wait_until(lambda text: all(squeezed(part) in squeezed(text) for part in parts))
    stalled_s = statement["stall_ms"] / 1000
    terminal.wait_for(rf"^own stalls +{stalled_s:.1f}s +{stalled_s / story.DURATION:.0%} █")
    terminal.wait_for(rf"^reads +~{statement['reads'] / 1000:.1f}k")


def test_the_detail_scrolls_to_the_whole_statement(console):
    terminal = console()
    terminal.press("Down", "Enter", "NPage")
    terminal.wait_until(lambda text: "Depth over time" not in text and "more▼" in text)
    terminal.press("End")
    terminal.wait_until(lambda text: story.LONG_TEXT in " ".join(text.split()) and "▼" not in text)
    terminal.press("Home")
    terminal.wait_for("Depth over time")
    terminal.press("Escape")
    terminal.wait_for(rf"^>{story.HEALTHY} ")


def test_help_explains_every_column(console):
    terminal = console((300, 125))
    titles = set()
    for key, last_title in zip("1324", ["STATEMENT", "RELATION", "STATEMENT", "NAME"]):
        terminal.press(key)
        heading = terminal.wait_for(rf"\[{key} .*\n(.* TREND .* {last_title})$")[1]
        titles.update(heading.replace("▼", " ").replace("/s", "").split())
    assert len(titles) > 25
    terminal.press("F1")
    terminal.wait_for("^Columns")
    for title in titles:
        terminal.wait_for(rf"^{title} +\w+:? \w+")
    terminal.press("h")
    terminal.wait_for("TREND .* NAME")


def test_moving(console):
    terminal = console(SMALL)
    for key, line in [("Down", 2), ("j", 3), ("k", 2), ("Up", 1), ("Up", 1), ("NPage", 6),
                      ("End", 8), ("Down", 8), ("PPage", 3), ("Home", 1)]:
        terminal.press(key)
        terminal.wait_for(rf" {line}/8\n(.*\n)+>")


def test_tab_cycles_through_the_views(console):
    terminal = console()
    for key, view in [("BTab", 4), ("Tab", 1), ("Tab", 2)]:
        terminal.press(key)
        terminal.wait_for(rf"\[{view} ")


def test_selection_follows_its_row_through_sorting(console):
    terminal = console()
    for keys, title, pids in [
        (["<"], "▲PID", ALL_PIDS),
        (["r"], "▼PID", ALL_PIDS[::-1]),
        (["Left"], "▲STATEMENT", [101, story.HOSTILE]),
        ([">", "Right", "F6"], "▼DEPTH", [story.THROUGH_WORKERS]),
        (["I"], "▲DEPTH", [story.INDEX_SCAN]),  # unknown depths stay last
        (["{"], "PAUSED 0:01", [story.INDEX_SCAN]),
    ]:
        terminal.press(*keys)
        terminal.wait_for(rf"{title}(.*\n)+>{story.YIELDING} ")
        expect_pids(terminal, pids)


def test_filter_and_active_only(console):
    terminal = console()
    terminal.press("o")
    terminal.wait_for("active  1/5")
    terminal.press("o", "F4", "注")
    expect_pids(terminal, [story.HOSTILE])
    terminal.press("BSpace", str(story.INDEX_SCAN))
    expect_pids(terminal, [story.INDEX_SCAN])
    terminal.press("q")
    terminal.wait_for("No row matches")
    terminal.press("Escape")
    terminal.wait_for(r"\d/8$")


def test_timeline_zooms_and_pans(console):
    terminal = console()
    terminal.press("Enter")
    for keys, scale in [("zzz", "10ms"), ("z" * 12, "10us"), ("x" * 20, "10s"), ("0", "100ms")]:
        terminal.press(keys)
        terminal.wait_for(rf"\({scale} a column\)")
    terminal.press("zzz", *["Left"] * 12)
    terminal.wait_for(r"0:01\.2 +0:01\.4")
    terminal.press(*["Right"] * 12)
    terminal.wait_for(r"0:03\.6 +0:03\.8")


def test_baseline_restarts_totals_until_dropped(console):
    terminal = console()
    terminal.press("a", "b", ".")
    terminal.wait_for(rf"{story.HEALTHY} +1\.[23]k (.*\n)+.*since baseline")
    terminal.press("B")
    terminal.wait_for(rf"{story.HEALTHY} +6\.[23]k (.*\n)+.*since start")


def test_stepping_and_seeking(console):
    terminal = console()
    for keys, state in [(["."], "PAUSED 0:05"), ([",", ","], "PAUSED 0:03"), (["{"], "PAUSED 0:01"),
                        (["]"], "PAUSED 0:11"), (["}"], "ENDED 0:12"), (["["], "PAUSED 0:02"),
                        (["g", "0:07", "Enter"], "PAUSED 0:07"),
                        (["g", " 0.1 min ", "Enter"], "PAUSED 0:06"),
                        (["g", "soon", "Enter"], "not a time"), (["w"], "only on a live system"),
                        (["g", "4s", "Enter"], "PAUSED 0:04")]:
        terminal.press(*keys)
        terminal.wait_for(state)
    terminal.expect_screen("backends")


def test_interval(console):
    terminal = console()
    for keys, state in [("+.", "0:06 .* every 2s"), ("--.", r"0:06\.5 .* every 500ms"),
                        ("-" * 9, "every 10ms")]:
        terminal.press(keys)
        terminal.wait_for(state)


def test_plays_to_the_end_and_stays(console):
    terminal = console()
    terminal.press("f", "f", "Space")
    terminal.wait_for("ENDED x16 0:12")
    terminal.press("f", "f", "Z")
    terminal.wait_for("REPLAY 0:0")
    terminal.press("F10")
    terminal.expect_restored(0)


def test_a_pipe_plays_but_cannot_go_back(terminals, story_capture):
    terminal = terminals()
    terminal.start(PGIOTOP, "-r", "/dev/stdin", before=f"cat {story_capture} |")
    terminal.wait_for("REPLAY")
    terminal.press("}")
    terminal.wait_for("ENDED 0:12")
    terminal.press("{")
    terminal.wait_for("cannot go back")


def saved_rows(terminal, *keys):
    terminal.press("C-l")
    terminal.wait_until(lambda text: "saved" not in text)
    terminal.press(*keys, "s")
    name = terminal.wait_for(r"saved (\S+csv)")[1]
    return csv_rows((terminal.directory / name).read_text())


def test_saves_the_view_as_csv(console):
    terminal = console()
    rows = saved_rows(terminal, "o")
    assert [int(row["pid"]) for row in rows] == [4102, 4101, 4106, 4103, 201]
    assert rows[1]["reads"] == "1250"
    (row,) = saved_rows(terminal, "2", "a", "/", "orders", "Enter")
    assert (row["query"], row["active_ms"]) == (story.LONG_TEXT, "4000")
    device, worker = saved_rows(terminal, "4")
    assert (device["name"], device["busy_ratio"]) == ("device 254:0", "")
    assert worker["name"] == "io worker 201" and float(worker["busy_ratio"]) > 0.9
    assert len(list(terminal.directory.glob("*.csv"))) == 3


def test_says_why_it_cannot_save(console):
    terminal = console(before="mkdir gone; cd gone; rmdir ../gone;")
    terminal.press("s")
    terminal.wait_for(r"pgiotop-\S+csv")
    assert "saved" not in terminal.text()


def test_the_selected_row_of_a_crowd_gets_a_timeline(console, tmp_path):
    terminal = console(capture=story.write_crowd(tmp_path / "crowd.pgio", 1000), at=1)
    terminal.press("End")
    terminal.wait_for(r"1000/1000(.*\n)+Too many rows")
    terminal.press(".")
    terminal.wait_for("^stall│.*█")
