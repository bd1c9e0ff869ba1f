"""What people type: it works like the clean form, or gets one message that names the cause."""

import json
import os
import subprocess

import pytest

from captures import Capture
from observe import csv_rows, pgiotop


@pytest.fixture(scope="module")
def capture(tmp_path_factory):
    capture = Capture()
    capture.server()
    for pid in (11, 12, 13):
        capture.backend(pid).statement(0, "SELECT ?")
    return capture.write(tmp_path_factory.mktemp("captures") / "capture", duration=2)


@pytest.mark.parametrize("arguments, cause", [
    ("--nonsense", "unrecognized option"),
    ("reprot", "choose from top, export, report"),
    ("report --format xml", "choose from text, csv, json, html"),
    ("export --format json", "choose from csv, jsonl"),
    ("report --by table", "choose from backend, statement"),
    ("report --by depth --format json", "--by picks"),
    ("-p abc", "whole number"),
    ("-p 0", "whole number"),
    ("-p ,", "needs a PID"),
    ("-i 0.001", "from 0.01"),
    ("-i 0,5", "decimal point"),
    ("-i nan", "give seconds"),
    ("--duration 5parsecs", "give seconds"),
    ("--duration -1", "from 0.01"),
    ("-n 1.5", "whole number"),
    ("record", "-o FILE"),
    ("report capture", "follows -r"),
    ("diff one", "two captures"),
    ("report --fail-on-regression", "belongs to diff"),
    ("report -r capture -- true", "live system"),
    ("report --", "must follow"),
    ("report --names host=x", "--names=CONNINFO"),
])
def test_misuse_names_its_cause(arguments, cause):
    assert cause in pgiotop(*arguments.split(), status=2).stderr


@pytest.mark.parametrize("arguments, cause", [
    ("-p 4194304", "no process has PID 4194304"),
    ("-D /no/such/directory", "No such file"),
    ("-D /", "no running server has the data directory"),
    ("-r /no/such/file", "No such file"),
    ("-r /", "Is a directory"),
    ("-r /etc/passwd", "not a capture"),
    (f"-p {os.getpid()} -o /no/such/directory/file", "cannot write"),
    (f"-p {os.getpid()} -o /", "Is a directory"),
    (f"-p {os.getpid()} --names=password='x", "key=value"),
    (f"-p {os.getpid()} -- no-such-program", "not on the PATH"),
], ids=lambda value: value.replace(str(os.getpid()), "PID"))
def test_a_failure_gets_one_message(arguments, cause):
    (message,) = pgiotop("report", *arguments.split(), status=1).stderr.splitlines()
    assert cause in message


def test_missing_privileges_say_what_to_do():
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]
    with subprocess.Popen([*nobody, "sh", "-c", "echo; exec cat"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as own:
        own.stdout.readline()
        for pid in (own.pid, os.getpid()):
            (message,) = pgiotop("-p", pid, prefix=nobody, status=1).stderr.splitlines()
            assert "sudo" in message


def test_missing_btf_is_named():
    hide = ["unshare", "--mount", "sh", "-c",
            'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "sh"]
    (message,) = pgiotop("-p", os.getpid(), prefix=hide, status=1).stderr.splitlines()
    assert "CONFIG_DEBUG_INFO_BTF" in message


@pytest.mark.parametrize("typed", [
    ["EXPORT", "--format", " CSV ", "-p", " 11, 12 ", "-i", "500ms", "--duration", "1 s"],
    ["-p", "11\n12\n", "--interval=.5", "export", "-n", "2"],
    ["export", "-p11", "--pid=12,", "-i", "0.5 Seconds", "--duration=1", "-D", "/srv/pg/"],
])
def test_other_spellings_work_like_the_clean_one(capture, typed):
    clean = pgiotop("export", "-r", capture, "-p", "11,12", "-i", "0.5", "--duration", "1").stdout
    assert len(csv_rows(clean)) == 4
    assert pgiotop(*typed, "-r", capture).stdout == clean


def test_a_filter_that_matches_nothing_is_a_failure(capture):
    assert "nothing in" in pgiotop("report", "-r", capture, "-p", 99, status=1).stderr


def test_a_capture_is_not_overwritten_by_its_own_report(capture):
    assert "destroy" in pgiotop("report", "-r", capture, "-o", capture, status=2).stderr


def test_the_command_keeps_its_streams_and_its_failure_is_passed_on(tmp_path):
    report = tmp_path / "report"
    result = pgiotop("report", "--format=json", "-p", os.getpid(), "-o", report,
                     "--", "sh", "-c", "cat; exit 7", input="through", status=7)
    assert result.stdout == "through"
    assert json.loads(report.read_text())["schema"] == 1


def test_a_command_that_outlasts_the_window_is_ended():
    result = pgiotop("export", "-p", os.getpid(), "-n", 2, "-i", 0.05, "--", "sleep", 3600)
    assert len(csv_rows(result.stdout)) == 2


def test_help_and_version():
    assert pgiotop("--version").stdout.startswith("pgiotop 0.")
    assert "Examples:" in pgiotop("-h").stdout and "diff   BEFORE AFTER" in pgiotop("--help").stdout
