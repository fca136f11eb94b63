import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def complaints(notebook):
    return [
        output
        for output in outputs(notebook)
        if output.output_type == "error" or output.get("name") == "stderr"
    ]


def pictures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


def test_the_course_has_its_six_lessons():
    assert [path.name[0] for path in NOTEBOOKS] == list("123456")


@every_notebook
def test_a_notebook_is_saved_after_one_clean_run(path):
    notebook = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in notebook.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1))
    assert pictures(notebook) > 0
    assert complaints(notebook) == []
    assert not re.search(r"site-packages|ipykernel_\d", path.read_text(encoding="utf-8"))


@pytest.mark.notebooks
@every_notebook
def test_a_notebook_runs_without_warnings_and_leaves_no_files(path, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)  # the kernel must draw inline
    notebook = nbformat.read(path, as_version=4)
    saved = pictures(notebook)
    NotebookClient(notebook, timeout=300, resources={"metadata": {"path": tmp_path}}).execute()
    assert complaints(notebook) == []
    assert pictures(notebook) == saved
    assert list(tmp_path.iterdir()) == []
