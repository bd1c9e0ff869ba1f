"""The real programs that the outputs are for accept them."""

import json
import os
import socket
import subprocess
import time
from contextlib import contextmanager
from html.parser import HTMLParser
from http.client import HTTPConnection
from urllib.parse import quote

import pytest

from example_captures import HOSTILE, INERT, mixed, one_scan
from lab import BITMAP_SCAN
from lab.cache import cached
from lab.commands import run
from observe import csv_rows, pgiotop, running

PROMETHEUS_PACKAGES = ("prometheus", "prometheus-node-exporter")
TEXT_COLUMNS = {"time": "timestamptz", "backend_type": "text", "query": "text", "name": "text",
                "database": "text", "partial": "boolean"}


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    return mixed(tmp_path_factory.mktemp("consumers") / "hostile.pgio", HOSTILE)


@pytest.fixture(scope="module")
def decimal_comma(tmp_path_factory):
    directory = tmp_path_factory.mktemp("locale")
    run("localedef", "-i", "de_DE", "-f", "ISO-8859-1", directory / "de_DE")
    environment = {**os.environ, "LOCPATH": str(directory), "LC_ALL": "de_DE"}
    assert subprocess.check_output(["locale", "decimal_point"], env=environment) == b",\n"
    return environment


@pytest.fixture(scope="module")
def prometheus_bin():
    """Unpacked and not installed, since installing them would start services."""
    def unpack(directory):
        run("env", "--chdir", directory, "apt-get", "download", *PROMETHEUS_PACKAGES)
        for package in directory.glob("*.deb"):
            run("dpkg", "--extract", package, directory)
            package.unlink()
    return cached("prometheus", list(PROMETHEUS_PACKAGES), unpack) / "usr" / "bin"


@pytest.mark.parametrize("arguments", [
    "export", "report --by backend", "report --by statement", "report --by relation",
    "report --by depth"])
def test_csv_loads_unchanged(cluster, hostile, decimal_comma, tmp_path, arguments):
    file = tmp_path / "table.csv"
    pgiotop(*arguments.split(), "--format", "csv", "-r", hostile, "-o", file, env=decimal_comma)
    rows = csv_rows(file.read_text())
    assert rows and all(None not in row and None not in row.values() for row in rows)

    assert json.loads(run("sqlite3", "-json", ":memory:", f".import --csv {file} t",
                          "SELECT * FROM t")) == rows

    columns = ", ".join(f'"{name}" {TEXT_COLUMNS.get(name, "numeric")}' for name in rows[0])
    loaded = json.loads(run(*cluster.psql(
        "-qAt", "-c", "SET client_encoding = utf8", "-c", f"CREATE TEMP TABLE loaded ({columns})",
        "-c", "COPY loaded FROM STDIN (FORMAT csv, HEADER match)",
        "-c", "SELECT json_agg(loaded) FROM loaded"), stdin=file.read_text()))
    assert len(loaded) == len(rows)
    for row, values in zip(rows, loaded):
        for name in set(row) - {"time", "partial"}:
            cell = row[name] or None
            assert values[name] == (float(cell) if cell and name not in TEXT_COLUMNS else cell)


@pytest.mark.parametrize("arguments", [
    "report --format json", "report --format html", "export --format jsonl",
    "export --format perfetto", "export --format openmetrics"])
def test_the_locale_changes_nothing(hostile, decimal_comma, arguments):
    arguments = [*arguments.split(), "-r", hostile]
    assert pgiotop(*arguments, env=decimal_comma).stdout == pgiotop(*arguments).stdout


class Document(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.text += text


@pytest.mark.parametrize("command, plot_count", [("report", 8), ("diff", 10)])
def test_chromium_shows_the_page(hostile, tmp_path, command, plot_count):
    page, picture = tmp_path / "page.html", tmp_path / "page.png"
    sources = ["-r", hostile] if command == "report" else [one_scan(tmp_path / "a.pgio"), hostile]
    pgiotop(command, *sources, "--format", "html", "-o", page)
    browser = subprocess.run(
        ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-proxy-server",
         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
         f"--user-data-dir={tmp_path / 'profile'}", "--enable-logging=stderr", "--dump-dom",
         f"--screenshot={picture}", "--window-size=1020,1400", page.as_uri()],
        capture_output=True, text=True, timeout=300, check=True)

    # A malformed path, or a load that the page's policy refused, would be logged there.
    assert ":CONSOLE" not in browser.stderr
    assert picture.stat().st_size > 50_000
    document = Document(browser.stdout)
    assert document.tags.count("svg") == plot_count
    assert not {"script", "img", "link", "iframe"} & set(document.tags)
    assert not {"src", "href", "style"} & document.attributes
    assert " ".join(INERT.split()) in document.text


def test_promtool_accepts_the_metrics(prometheus_bin, hostile):
    exposition = pgiotop("export", "--format", "openmetrics", "-r", hostile).stdout
    assert "pgiotop_reads_total{" in exposition
    run(prometheus_bin / "promtool", "check", "metrics", stdin=exposition)


@contextmanager
def serving(program, *arguments):
    """Yields the loopback port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([program, f"--web.listen-address=127.0.0.1:{port}", *arguments],
                          env={}) as process:
        try:
            yield port
        finally:
            process.kill()


def query(port, expression):
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("GET", "/api/v1/query?query=" + quote(expression))
        response = connection.getresponse()
        results = json.load(response)["data"]["result"] if response.status == 200 else []
        return [float(result["value"][1]) for result in results]
    except ConnectionRefusedError:
        return []
    finally:
        connection.close()


def test_prometheus_scrapes_a_live_run_through_node_exporter(prometheus_bin, cluster, tmp_path):
    textfiles, configuration = tmp_path / "textfiles", tmp_path / "prometheus.yml"
    textfiles.mkdir()
    with serving(prometheus_bin / "prometheus-node-exporter", "--collector.disable-defaults",
                 "--collector.textfile", f"--collector.textfile.directory={textfiles}") as node:
        configuration.write_text(json.dumps({"scrape_configs": [{
            "job_name": "node", "scrape_interval": "1s",
            "static_configs": [{"targets": [f"127.0.0.1:{node}"]}]}]}))
        with serving(prometheus_bin / "prometheus", f"--config.file={configuration}",
                     f"--storage.tsdb.path={tmp_path / 'data'}") as port, cluster.connect() as s:
            cluster.evict("t")
            s.io()
            before = s.io()
            with running("export", "--format", "openmetrics", "-p", s.pid, "-i", 0.02,
                         "-o", textfiles / "pgiotop.prom"):
                s.run(BITMAP_SCAN)
                reads = (s.io() - before).reads
                deadline = time.monotonic() + 120
                while (scraped := query(port, "sum(pgiotop_reads_total)")) != [reads]:
                    assert time.monotonic() < deadline, (scraped, reads)
                    assert (textfiles / "pgiotop.prom").read_text().endswith("# EOF\n")
                    time.sleep(0.1)
            assert reads > 0
            assert query(port, "max_over_time(node_textfile_scrape_error[1h])") == [0]
