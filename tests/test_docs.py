"""Every example in the README and the manual runs, and what they point to exists."""

import os
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import mmfair as mf
from mmfair.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_command(command):
    if "mmfair " in command:
        result = CliRunner().invoke(
            main, shlex.split(command.split("mmfair ", 1)[1], comments=True)
        )
        stated = re.search(r"# exit status (\d)", command)
        allowed = [int(stated[1])] if stated else (0, 1, 3) if " audit " in command else (0,)
        assert result.exit_code in allowed, result.output
    elif "pytest" in command:
        assert command in (ROOT / ".ci" / "run").read_text()
    else:  # too slow to run here, so check that what it names is there
        named = re.findall(r"benchmarks/\w+\.py", command)
        assert "pip install" in command or (named and (ROOT / named[0]).exists())


@BY_PAGE
def test_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(
        r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        for command in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            run_command(command)


@BY_PAGE
def test_links_and_cited_tests_exist(page):
    text = page.read_text("utf-8")
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    tests = "".join(path.read_text("utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    for name in re.findall(r"`(test_\w+)`", text):
        assert f"def {name}(" in tests, name


def test_the_api_page_lists_every_public_name():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    public = [*mf.__all__, *mf.datasets.__all__, *mf.report.__all__]
    assert [name for name in public if not re.search(rf"`(\w+\.)?{name}\b", text)] == []
