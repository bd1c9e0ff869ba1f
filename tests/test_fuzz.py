"""Runs each target in tests/fuzz under ASan and UBSan: briefly here, at length by `make fuzz`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from captures import HEADER, ON_OTHERS_READ, SYNCHRONOUS, Capture, frame
from observe import PGIOTOP, pgiotop

SOURCE = Path(__file__).resolve().parents[1]
BUILD = Path(PGIOTOP).parent
COMMAND_LINES = 16
ALREADY_COMPRESSED = 0x80


def example_records(tick=0.6):
    capture = Capture()
    capture.server(io_method="worker")
    capture.name(16384, "public.t")
    leader, helper = capture.backend(101), capture.backend(102, leader_pid=101)
    capture.backend(103, io_worker=True)
    leader.statement(0.01, "SELECT ?", until=0.9)
    for step in range(1, 4):
        read_id = leader.read(step / 10, step / 5, block=step, started=step / 8)
        leader.stall(step / 5 - 0.05, step / 5, read_id=read_id)
    helper.read(0.2, 0.3, block=9, flags=SYNCHRONOUS)
    helper.stall(0.35, 0.4, ON_OTHERS_READ, owner_pid=101)
    helper.exit(0.5)
    capture.loss(0.95, 3)
    return b"".join(capture.records(duration=1.2, tick=tick))


def in_columns(directory):
    """The records as pgiotop packs them, uncompressed. With one tick they stay one frame."""
    (directory / "plain").write_bytes(HEADER + frame(example_records(tick=1.2)))
    pgiotop("record", "-r", directory / "plain", "-o", directory / "packed")
    return subprocess.check_output(["zstd", "-dcq", directory / "packed"])


def capture_seeds(directory):
    records = example_records()
    return [bytes([ALREADY_COMPRESSED]) + frame(records), b"\0" + in_columns(directory),
            *(bytes([choice]) + records for choice in range(COMMAND_LINES))]


def column_seeds(directory):
    return [example_records(), in_columns(directory)]


def with_unterminated_names(program, image):
    sections = subprocess.check_output(["readelf", "--sections", "--wide", program], text=True)
    at, size = (int(number, 16) for number in
                re.search(r"\.debug_str +PROGBITS +\w+ (\w+) (\w+)", sections).groups())
    return image[:at] + b"x" * size + image[at + size:]


def binary_seeds(directory):
    program = directory / "postgres"
    for debug_options in (["-gdwarf-4"], ["-gdwarf-5"], ["-g", "-gz"]):
        subprocess.run(
            ["cc", *debug_options, "-nostdlib", "-Wl,-e,main,-z,noseparate-code,-z,norelro",
             "-fno-eliminate-unused-debug-types", "-o", program,
             SOURCE / "tests/fuzz/seed/bufmgr.c"], check=True)
        image = program.read_bytes()
        yield image
        if "-gz" not in debug_options:
            yield with_unterminated_names(program, image)


def text_seeds(directory):
    return ["SELECT 'é''', E'\\'', $a$€$a$, 1.5e3, \"😀\" /* \x1b[2J */ -- \u202e".encode()]


def usdt_seeds(directory):
    return [b"-4@%eax 8@-8(%rbp) 4@4(%rax,%rdx,8) 1@$1 -4@MyProcNumber(%rip)",
            b"-4@x3 8@[sp] 4@[x19, 8] 1@12"]


def file_name_seeds(directory):
    return [b"16384", b"t3_16385_fsm.2"]


def option_seeds(directory):
    return [b"250ms", b"1.5 Minutes", b"101, 102", b"Backends "]


# With the runs of a brief test: a count does the same work on a busy machine as on a quiet one.
TARGETS = {
    "capture": (capture_seeds, 500),
    "columns": (column_seeds, 1000),
    "binary": (binary_seeds, 3000),
    "usdt_arguments": (usdt_seeds, 10000),
    "file_names": (file_name_seeds, 10000),
    "literals": (text_seeds, 3000),
    "inert_text": (text_seeds, 10000),
    "option_values": (option_seeds, 5000),
}


@pytest.fixture(scope="module")
def fuzzers():
    subprocess.run(
        ["make", "-s", f"-j{os.cpu_count()}", f"BUILD={BUILD}", "fuzzers"], cwd=SOURCE, check=True)
    return BUILD / "fuzz/tests/fuzz"


@pytest.mark.parametrize("target", TARGETS)
def test_survives(fuzzers, target, tmp_path):
    seeds, runs = TARGETS[target]
    corpus = tmp_path / "corpus"
    corpus.mkdir()
    for number, seed in enumerate(seeds(tmp_path)):
        (corpus / f"seed-{number}").write_bytes(seed)

    seconds = os.environ.get("FUZZ_SECONDS")
    effort = [f"-max_total_time={seconds}"] if seconds else [f"-runs={runs}", "-seed=1"]
    # Addresses steer the mutations, so a seed repeats a run only if they are not randomised.
    result = subprocess.run(
        ["setarch", "-R", fuzzers / f"fuzz_{target}", *effort, "-timeout=60", "-close_fd_mask=3",
         "-reload=0", f"-artifact_prefix={BUILD}/fuzz/", corpus],
        capture_output=True, text=True, errors="replace")
    assert result.returncode == 0, result.stderr.split("Shadow bytes")[0][-6000:]
    first, *_, last = map(int, re.findall(r" ft: (\d+)", result.stderr))
    assert last > first, "the seeds led nowhere"
    print(re.search(".*DONE.*", result.stderr)[0])
