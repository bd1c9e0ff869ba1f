"""Hostile names and statements on a real server, from the probes to every screen and format."""

import os
import re
import shutil
import subprocess

from observe import PGIOTOP, csv_rows, pgiotop, running, wait_for
from test_output import FORMATS

pytest_plugins = ["console_fixtures"]

TABLE = "=1+1 \x1b]0;owned\x07\n<img src=x>\u202e 漢"
PROGRAM = b'=\x1b[2J<img "\n\xff'


def record_hostile_reads(cluster, directory):
    program = os.fsencode(directory) + b"/" + PROGRAM
    shutil.copy(shutil.which("cat"), program)
    capture = directory / "hostile.pgio"
    with cluster.connect() as session, subprocess.Popen([program], stdin=subprocess.PIPE) as other:
        session.run(f'CREATE TABLE "{TABLE}" AS SELECT generate_series(1, 10000)')
        try:
            cluster.evict(f'"{TABLE}"')
            with running("export", "--save", capture, "--literals", f"--names={cluster.conninfo}",
                         "-p", f"{session.pid},{other.pid}", "-i", 0.05):
                session.run(f"SELECT count(*), '<img src=y>\x1b[2J' FROM \"{TABLE}\"")
                wait_for(lambda: "1+1" in subprocess.run(
                    [PGIOTOP, "report", "--format=csv", "--by=relation", "-r", capture],
                    capture_output=True, text=True).stdout)
        finally:
            session.run(f'DROP TABLE "{TABLE}"')
    return capture


def test_hostile_text_from_real_processes_stays_text(cluster, terminals, tmp_path):
    capture = record_hostile_reads(cluster, tmp_path)
    for arguments in FORMATS:
        output = pgiotop(*arguments, "-r", capture).stdout
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", output), arguments
        assert "html" not in arguments or ("src=y" in output and "<img" not in output)

    def cells(by, column):
        table = pgiotop("report", "--format=csv", "--by", by, "-r", capture).stdout
        return [row[column] for row in csv_rows(table)]
    assert set(cells("backend", "backend_type")) == {"client backend", "process"}  # not its title
    assert any("=1+1 ?]0;owned? <img src=x>? 漢" in name for name in cells("relation", "name"))

    terminal = terminals((200, 24))
    terminal.start(PGIOTOP, "-r", capture)
    terminal.wait_for("Help")
    for keys, text in [("}a", "(process)"), ("2", "'<img src=y>?[2J'"), ("3", "owned? <img")]:
        terminal.press(keys)
        terminal.wait_for(re.escape(text))
    assert terminal.property("pane_title") != "owned"
