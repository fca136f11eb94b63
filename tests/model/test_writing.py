"""The program as it is written out: read back into cvxpy, and compiled by LaTeX."""

import re
import shutil
import subprocess
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

import mmfair as mf
from tests import brute
from tests.exact.cases import case

ROOT = Path(__file__).parents[2]
TO_PYTHON = {
    r"\\frac\{(\d+)\}\{(\d+)\}": r"(\1/\2)",
    r"\\ldots|\\bigl|\\bigr|\\quad \{\}|\\text\{ free\}": "",
    r" \\cdot 10\^\{(-?\d+)\}": r"e\1",
    r"\\?([a-z]+'*)_(?:\{([\d,]+)\}|(i))": r'v["\1", "\2\3"]',
    r"\|([^|]*)\|": r"abs(\1)",
    r"\\max": "max",
    r"\\le": "<=",
    r"\\ge": ">=",
    " = ": " == ",
    r"\^": "**",
    r"(?<=[\d)]) +(?=[a-z(\[])": " * ",
    r"(?<!v)\[(.*)\]": r"(\1)",
}


class Variables(dict):
    def __missing__(self, name):
        return self.setdefault(name, cp.Variable())


def read_back(latex, n, delta=1.0):
    """The optimum of the program that a reader of this LaTeX would type in."""
    cells = re.findall(r"& \\textstyle (.*?)(?: && .*| \\\\)?$", latex, re.M)
    text = "\n".join(cells).replace("\n\\quad {}", " ")
    objective, *rows = re.split(r",?\n|,\\ +", re.sub(r"\nh \\text.*", "", text))
    names = {"v": Variables(), "abs": cp.abs, "max": cp.maximum}
    names["h"] = lambda move: cp.huber(move, delta) / 2

    def python(formula):
        for pattern, replacement in TO_PYTHON.items():
            formula = re.sub(pattern, replacement, formula)
        return formula

    constraints = []
    for row in map(python, rows):
        for i in range(n if '"i"' in row else 1):
            parts = re.split("(<=|>=|==)", row.replace('"i"', f'"{i}"'))
            for k in range(1, len(parts), 2):
                constraints.append(eval("".join(parts[k - 1 : k + 2]), names))
    assert all(row is not False for row in constraints)
    sense = cp.Maximize if "maximise" in latex else cp.Minimize
    model = cp.Problem(
        sense(eval(python(objective), names)), [row for row in constraints if row is not True]
    )
    return model.solve("CLARABEL")


@pytest.mark.parametrize("seed", range(24))
def test_the_written_primal_and_dual_have_the_problems_optimum(seed):
    own, tau = case(seed, most_people=5)
    best, n = own.optimum(tau), len(own.problem.targets)
    for dual in False, True:
        assert read_back(own.problem.to_latex(dual=dual), n) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize("dual", [False, True])
def test_hubers_loss_and_its_conjugate_by_hand(dual):
    """Two moves of 0.425 are both past δ = 0.1, and each costs 0.1 (0.425 - 0.05)."""
    latex = brute.pair_problem(loss=mf.Huber(0.1)).to_latex(dual=dual)
    assert read_back(latex, 2, delta=0.1) == pytest.approx(0.0375, abs=1e-6)


def test_a_problem_prints_with_its_numbers():
    terms = [*brute.pair_problem().constraints, mf.LinearConstraint([2, -1], 0, 1 / 3, "mine")]
    assert str(mf.Problem([0.25, np.pi / 4], terms, "absolute", weights=[1, 2])).splitlines() == [
        "minimise    1/3 |f0 - 1/4| + 2/3 |f1 - 0.785398...|",
        "subject to  |f0 - f1| <= 3/20      pair",
        "            0 <= 2 f0 - f1 <= 1/3  mine",
        "            0 <= f_i <= 1          for every i",
    ]


def test_a_large_problem_is_summarised_without_listing_its_pairs():
    problem, _ = brute.column_problem(100_000)
    shown = [str(problem), problem.to_latex(), problem.to_latex(True), problem._repr_latex_()]
    assert all("100,000 people" in text and len(text) < 1_000 for text in shown)
    assert re.search(r"28 sets(.|\n)*0=0 ~ 0=0(.|\n)*and 24 more", shown[0])


def test_a_key_has_every_part_with_its_numbers():
    latex = mf.solve_exact(brute.pair_problem()).to_latex()
    parts = dict(re.findall(r"\\textbf\{(.*?)\}\n(.*?)\\end", latex, re.S))
    assert list(parts) == ["Primal", "Dual", "Optimum", "Active set", "Multipliers", "KKT check"]
    assert r"f_{0} = \frac{17}{40}" in parts["Optimum"]
    assert r"\text{pair}" in parts["Active set"]
    assert r"z_{0,1} = -\frac{17}{80}" in parts["Multipliers"]
    assert r"\frac{289}{3200} - \frac{289}{3200} = 0" in parts["KKT check"]


def test_a_key_checks_the_multiplier_of_a_bound():
    """The sum must fall by 1/10. The first is held at 0, by the row's force of 1/20."""
    latex = mf.solve_exact(
        mf.Problem([0, 0.2], [mf.LinearConstraint([1, 1], upper=0.1)])
    ).to_latex()
    assert r"\alpha_{0} = \frac{1}{20} \ge 0" in latex
    assert r"\frac{1}{20} \cdot 0 = 0 && \text{the box of person 0}" in latex


def keys(seeds, most_people):
    for own, tau in (case(seed, most_people) for seed in seeds):
        if own.optimum(tau) < np.inf:
            yield mf.solve_exact(own.problem)


def test_every_check_in_a_key_comes_out_at_0():
    for key in [*keys(range(24), 6), mf.solve_exact(brute.random_case(1).problem)]:
        check = (
            key.to_latex()
            .partition(r"\text{slackness}")[2]
            .replace("\\\\\n& \\textstyle \\quad", "")
        )
        results = re.findall(r"= (\S+)(?: && .*| \\\\)?$", check, re.M)
        assert set(results) == {"0"}, check


AWKWARD = r"50% of a_b & $c# ~ {x}^\y <é> |≤| " + "\n"


def awkward_problem():
    return mf.Problem([0, 1], [mf.LinearConstraint([1, 1], upper=0.5, names=[AWKWARD[:-4]])])


def test_names_stay_text():
    assert r"\text{50\% of a\_b \& \$c\#" in awkward_problem().to_latex()
    assert "50% of a_b & $c#" in str(awkward_problem())


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(tmp_path):
    problems = [brute.random_mixture(seed, curves=seed == 0).problem for seed in range(24)]
    named = mf.KeepMeans({part: [1, 1] for part in AWKWARD.split(" ")})
    problems += [mf.Problem([0, 1], [named]), brute.column_problem(500)[0]]
    parts = [problem.to_latex(dual) for problem in problems for dual in (False, True)]
    parts += [key.to_latex() for key in keys(range(24), 16)]
    body = "\n\n".join(parts)
    document = (
        rf"\documentclass{{article}}\usepackage{{amsmath}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "all.tex").write_text(document, "utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
    assert run.returncode == 0, run.stdout[-2000:]


def test_the_manual_shows_what_a_notebook_shows():
    key = mf.solve_exact(mf.datasets.exam_problem(random_state=0))
    tutorial = (ROOT / "docs" / "tutorials" / "teacher.md").read_text("utf-8")
    assert key._repr_latex_() in tutorial
    manual = (ROOT / "docs" / "exact.md").read_text("utf-8")
    assert brute.pair_problem()._repr_latex_() in manual
