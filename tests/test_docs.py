"""Every example in the README and the manual runs, and what they point to exists."""

import os
import pydoc
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import mmfair as mf
from mmfair import verify
from mmfair.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [
    ROOT / "README.md",
    ROOT / "notebooks" / "README.md",
    *sorted((ROOT / "docs").rglob("*.md")),
]
BY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run_command(command):
    if "-m mmfair.verify" in command:
        assert verify.main(command.split()[3:]) == 0
    elif "mmfair " in command:
        result = CliRunner().invoke(
            main, shlex.split(command.split("mmfair ", 1)[1], comments=True)
        )
        stated = re.search(r"# exit status (\d)", command)
        allowed = [int(stated[1])] if stated else (0, 1, 3) if " audit " in command else (0,)
        assert result.exit_code in allowed, result.output
        print(result.output)
    elif "pytest" in command or "sphinx-build" in command:
        assert command in (ROOT / ".ci" / "run").read_text()
    else:  # too slow to run here, so check that what it names is there
        named = re.findall(r"benchmarks/\w+\.py", command)
        assert re.search("pip install|activate|jupyter lab", command) or (
            named and (ROOT / named[0]).exists()
        )


@BY_PAGE
def test_examples_run_in_order(page, tmp_path, monkeypatch, capsys):
    """A block of text quotes lines that the example before it prints."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(os.environ, "MPLBACKEND", "agg")
    namespace = {"__name__": "__main__"}
    for language, code in re.findall(
        r"^```(python|sh|text)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S
    ):
        printed = capsys.readouterr().out
        for line in code.splitlines() if language == "text" else ():
            assert line in printed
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


MODULES = {"mmfair": mf, "mmfair.datasets": mf.datasets, "mmfair.report": mf.report}
PUBLIC = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in MODULES.items()
    for name in module.__all__
    if f"{prefix}.{name}" not in MODULES
}


def test_every_public_name_is_in_the_api_page_and_the_reference():
    index = (ROOT / "docs" / "api.md").read_text("utf-8")
    reference = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "reference").iterdir())
    assert [name for name in PUBLIC if f"`{name.rpartition('.')[2]}`" not in index] == []
    assert [name for name in PUBLIC if not re.search(rf":: {name}\b", reference)] == []


def test_every_public_name_has_an_example_and_a_readable_signature():
    assert [name for name, value in PUBLIC.items() if ">>>" not in value.__doc__] == []
    assert [
        name for name, value in PUBLIC.items() if "_SupportsArray" in pydoc.render_doc(value)
    ] == []


def test_the_architecture_page_names_every_package():
    text = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    packages = [path.parent.name for path in (ROOT / "mmfair").glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}`" not in text] == []
    for name in re.findall(r"`([\w/]+\.pyi?)`", text):
        assert (ROOT / name).exists() or any((ROOT / "mmfair").rglob(name)), name
