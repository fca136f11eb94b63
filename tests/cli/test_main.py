"""What all the commands share, and the demo."""

import subprocess
import sys
from importlib.metadata import version

import pytest
from click.testing import CliRunner

import mmfair as mf
from mmfair.cli import main


def test_help_is_quiet_and_does_not_load_matplotlib():
    command = [sys.executable, "-X", "importtime", "-m", "mmfair", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stdout.startswith("Usage: mmfair")
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    assert "matplotlib" not in done.stderr


def test_the_version_is_the_packages(run):
    assert run("--version") == f"mmfair {version('mmfair')}"


@pytest.mark.parametrize(("error", "status"), [(KeyError, 70), (KeyboardInterrupt, 130)])
def test_a_crash_or_an_interrupt_does_not_look_like_a_failed_set(case, monkeypatch, error, status):
    def stop(*args, **kwargs):
        raise error

    monkeypatch.setattr(mf, "audit", stop)
    assert CliRunner().invoke(main, f"audit people.csv {case}").exit_code == status


def test_the_demo_goes_all_the_way_and_writes_nothing(run, folder):
    printed = run("demo")
    for words in ("planted a markdown", "simulated panel", "Learned a metric", "After: 21 pass"):
        assert words in printed
    assert " fail," in printed
    assert printed.count("Warning") == printed.count("Warning: Everyone with")  # its blind spot
    assert not list(folder.iterdir())


def test_the_demo_replaces_no_file(run, people):
    assert "people.csv exists already" in run("demo --write .", 2)
