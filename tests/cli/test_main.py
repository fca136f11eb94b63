"""What all the commands share, and the demo."""

import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from click.testing import CliRunner

import mmfair as mf
from mmfair.cli import main


def imported_by(command):
    words = [sys.executable, "-X", "importtime", "-m", "mmfair", *command.split()]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    return done, {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


@pytest.mark.parametrize("command", ["--help", "--version", "repair --help", "ask pairs -h"])
def test_help_is_quiet_and_loads_no_library(command):
    done, modules = imported_by(command)
    assert "mmfair" in done.stdout
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    assert "click" in modules
    assert "numpy" not in modules


def test_a_plain_repair_loads_only_what_it_needs(case):
    _, modules = imported_by(f"repair people.csv {case} --out f.csv")
    packages = {name.partition(".")[0] for name in modules}
    assert "pandas" in packages
    assert not packages & {"cvxpy", "sklearn", "matplotlib", "highspy", "xlsxwriter"}


def test_the_version_is_the_packages(run):
    assert run("--version") == f"mmfair {version('mmfair')}"


@pytest.mark.parametrize(("error", "status"), [(KeyError, 70), (KeyboardInterrupt, 130)])
def test_a_crash_or_an_interrupt_does_not_look_like_a_failed_set(case, monkeypatch, error, status):
    def stop(*args, **kwargs):
        raise error

    monkeypatch.setattr(mf.Study, "audit", stop)
    assert CliRunner().invoke(main, f"audit people.csv {case}").exit_code == status


def test_the_demo_tells_the_readmes_story_and_writes_nothing(run, folder):
    printed = run("demo")
    readme = " ".join((Path(__file__).parents[2] / "README.md").read_text("utf-8").split())
    story = (
        "Audit: pass.*?0.01",
        "Audit: fail.*?average",
        "Women's.*?pass",
        r"approved b.*?gap[ .\d]+",
    )
    for told in story:
        assert re.search(told, printed)[0] in readme
    assert "planted a markdown" in printed
    assert "Warning" not in printed
    assert list(folder.iterdir()) == []


def test_the_demo_replaces_no_file(run, people):
    assert "people.csv exists already" in run("demo --write .", 2)
