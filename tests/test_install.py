"""What gets installed, and that it works away from the checkout."""

import json
import re
import shlex
from pathlib import Path

import pytest

from lab import SEQ_SCAN, TABLE_BLOCKS
from lab.bare import BareSystem
from lab.commands import run
from observe import PGIOTOP, pgiotop, reporting

SOURCE = Path(__file__).resolve().parents[1]
MANUAL = SOURCE / "man/pgiotop.1"
BASH, ZSH = SOURCE / "completion/pgiotop.bash", SOURCE / "completion/_pgiotop"
INSTALL = "apt-get install -y -o Dpkg::Options::=--force-unsafe-io --no-install-recommends"


def long_options(text):
    return set(re.findall(r"--[a-z][a-z-]+", text))


def help_options():
    return set(re.findall(r"^  (?:-., |    )(--[a-z-]+)", pgiotop("--help").stdout, re.MULTILINE))


def choices(*arguments):
    """What the program lists when it is given something else."""
    message = pgiotop(*arguments, "nonsense", status=2).stderr
    return message.split("choose from ")[1].strip().split(", ")


def bash_offers(line):
    script = f"""
        . /usr/share/bash-completion/bash_completion; . {shlex.quote(str(BASH))}
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=("${{@:2}}") COMP_CWORD=$(($# - 2))
        _pgiotop; echo "${{COMPREPLY[@]}}"
    """
    return run("bash", "-c", script, "bash", line, *re.split(" |(?==)|(?<==)", line)).split()


def zsh_offers(line):
    """Types the line and a tab into a real shell, and notes what is proposed."""
    setup = (
        f"fpath=({shlex.quote(str(ZSH.parent))} $fpath); autoload compinit; compinit -uD;"
        ' compadd() { local -a found; [[ " $* " = *" -"[OAD]" "* ]] ||'
        ' { builtin compadd -O found "$@"; print -l "" offer:$^found }; builtin compadd "$@" };'
        " comppostfuncs=(exit)"
    )
    script = (
        "zmodload zsh/zpty; zpty shell TERM=dumb zsh -fi; zpty -w shell $1;"
        " zpty -wn shell $2$'\\t'; zpty -r shell"
    )
    output = run("timeout", "120", "zsh", "-fc", script, "zsh", setup, line)
    return re.findall(r"^offer:([\w-]+)", output, re.MULTILINE)


@pytest.mark.parametrize("offers", [bash_offers, zsh_offers])
def test_completion_follows_the_program(offers):
    assert set(offers("pgiotop --")) == help_options()
    assert set(offers("pgiotop ")) == set(choices())
    assert set(offers("pgiotop report --by ")) == set(choices("report", "--by"))
    for command in ("export", "report", "diff"):
        assert set(offers(f"pgiotop {command} --format=")) == set(choices(command, "--format"))


def test_manual_follows_the_program():
    run("mandoc", "-Tlint", "-Wwarning", MANUAL)
    text = re.sub(".\b", "", run("mandoc", "-Tascii", "-Owidth=1000", MANUAL))
    assert long_options(text) == help_options()
    assert re.findall(r"^ {7}(\w+) ", text.split("COMMANDS")[1].split("OPTIONS")[0], re.M) == (
        choices())
    lists = {f"For {name}": (name, "--format") for name in ("export", "report", "diff")}
    for heading, arguments in {**lists, "CSV report": ("report", "--by")}.items():
        (listed,) = re.findall(f"{heading}: ([^.]*)", text)
        assert set(re.split(", | or ", listed)) == set(choices(*arguments))
    assert "\nPRIVILEGES\n" in text


def test_versions_agree():
    name, version = pgiotop("--version").stdout.split()
    assert f'"{name} {version}"' in MANUAL.read_text()
    assert (SOURCE / "debian/changelog").read_text().startswith(f"{name} ({version})")
    assert re.findall("^## (.*)", (SOURCE / "CHANGELOG.md").read_text(), re.M)[0] == version


def test_install_and_uninstall(tmp_path):
    stage = tmp_path / "a stage"
    make = ["make", "-C", SOURCE, f"BUILD={Path(PGIOTOP).parent}", f"--assume-old={PGIOTOP}",
            f"DESTDIR={stage}", "PREFIX=/opt/pg"]

    def files():
        return {str(path.relative_to(stage / "opt/pg")): path.stat().st_mode & 0o777
                for path in stage.rglob("*") if path.is_file()}

    run(*make, "install")
    assert files() == {
        "bin/pgiotop": 0o755,
        "share/man/man1/pgiotop.1": 0o644,
        "share/bash-completion/completions/pgiotop": 0o644,
        "share/zsh/site-functions/_pgiotop": 0o644,
    }
    assert run(stage / "opt/pg/bin/pgiotop", "--version").startswith("pgiotop ")
    run(*make, "uninstall")
    assert files() == {}


@pytest.fixture
def shared(tmp_path):
    """Holds `origin`, the last commit as a repository to clone."""
    run("git", "clone", "--bare", "--no-local", SOURCE, tmp_path / "origin")
    return tmp_path


def clone(system, shared):
    system.run(f"apt-get update; {INSTALL} git; git clone file://{shared}/origin /usr/src/pgiotop")


def assert_counts_a_scan(system, cluster):
    session = cluster.connect()
    session.explain(SEQ_SCAN)
    cluster.evict()
    before = session.io()
    # The prefix gets the path of the checkout's program first, and drops it.
    with reporting("-p", session.pid, "-o", system.shared / "report",
                   prefix=system.argv('exec pgiotop "$@"')):
        session.run(SEQ_SCAN)
    total = json.loads((system.shared / "report").read_text())["total"]
    assert (total["reads"], total["blocks_read"]) == ((session.io() - before).reads, TABLE_BLOCKS)


@pytest.mark.slow
@pytest.mark.parametrize("suite", ["bookworm", "sid"])
def test_clone_builds_and_runs_on_a_bare_system(suite, shared, cluster):
    with BareSystem(suite, shared) as system:
        clone(system, shared)
        if suite == "bookworm":
            planned = system.run(
                "echo 'APT::Get::Simulate true;' >simulate;"
                " APT_CONFIG=$PWD/simulate /usr/src/pgiotop/tools/setup test lint 2>&1")
            assert "Inst python3-pytest" in planned and "Inst clang-tidy" in planned
        system.run(f"cd /usr/src/pgiotop; tools/setup build; {INSTALL} libcmocka-dev;"
                   " make WERROR=-Werror all check; make install; rm -r /usr/src/pgiotop")
        assert_counts_a_scan(system, cluster)


@pytest.mark.slow
def test_package_is_clean_and_runs_on_a_bare_system(shared, cluster):
    with BareSystem("bookworm", shared) as builder:
        clone(builder, shared)
        builder.run(
            f"cd /usr/src/pgiotop; {INSTALL} lintian; apt-get build-dep -y --no-install-recommends"
            f" ./; dpkg-buildpackage --no-sign; cp ../pgiotop_*.deb {shared}")
        assert builder.run("lintian --allow-root --fail-on none /usr/src/*.changes") == ""
    with BareSystem("bookworm", shared) as system:
        system.run(f"apt-get update; {INSTALL} ./pgiotop_*.deb")
        assert_counts_a_scan(system, cluster)
