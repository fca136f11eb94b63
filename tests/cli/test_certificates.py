import json
from pathlib import Path

import pandas as pd
import pytest

from tests.proofs import verdict

PROOF = Path("proof.json")
REPAIR = "repair people.csv --out fair.csv --certificate proof.json"


@pytest.mark.parametrize("flags", ["", "--similar-on income --high-is-bad"])
def test_a_repairs_certificate_holds_its_scores(run, case, flags):
    assert "python -m mmfair.verify proof.json" in run(f"{REPAIR} {case} {flags}")
    assert verdict(PROOF)[0] == 0
    written = pd.read_csv("fair.csv")["fair_score"].tolist()
    assert json.loads(PROOF.read_text())["scores"] == pytest.approx(written, abs=1e-12)


def test_identical_people_are_tied_in_the_certificate(run, people):
    twice = pd.concat([people, people[:9].assign(id=range(900, 909))])
    twice.to_csv("people.csv", index=False)
    limit = "--id id --score score --groups sex --similar-on income --markdown-limit 0.01"
    assert "cannot check curves. Give --no-curves" in run(f"{REPAIR} {limit}")
    assert verdict(PROOF)[0] == 2
    run(f"{REPAIR} {limit} --no-curves")
    assert verdict(PROOF)[0] == 0
    assert len(set(json.loads(PROOF.read_text())["tied_to"])) == 60


def test_a_conflict_is_certified_too(run, case):
    assert "meet all these limits" in run(f"{REPAIR} {case} --max-up 0.01 --max-down 0.01", 2)
    assert verdict(PROOF)[1].startswith("The proof holds: no scores meet")


def test_too_many_pairs_lose_only_the_certificate(run, case, monkeypatch):
    monkeypatch.setattr("mmfair.model.formulas.MAX_PAIRS", 10)
    assert "proof.json was not written" in run(f"{REPAIR} {case}", 2)
    assert (Path("fair.csv").exists(), PROOF.exists()) == (True, False)
