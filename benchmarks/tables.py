"""The commands on large files, against pandas, and on files past each limit.

python benchmarks/tables.py
"""

import gzip
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
from common import in_fresh_process
from pyarrow import parquet
from xlsxwriter import Workbook

REPAIR = "--id id --score score --groups sex,region --ratings ratings.csv --tau 0.02 --out"
CAPPED = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (2 * 10**9,) * 2)
from mmfair.cli import main
main()
"""


def write_files(name, n, width):
    """Simulated people, with equal numbers of columns of counts, decimals and words."""
    rng = np.random.default_rng(0)
    sex, region = rng.choice(["female", "male"], n), rng.choice(list("NSEW"), n)
    score = 1 / (1 + np.exp(rng.normal(size=n) + (sex == "female")))
    people = pd.DataFrame({"id": range(n), "sex": sex, "region": region, "score": score.round(6)})
    for k in range(width - 4):
        counts = rng.integers(1000, size=n)
        words = pd.Categorical.from_codes(counts % 3, ["own", "rent", "other, or none"])
        people[f"x{k}"] = [counts, rng.normal(size=n).round(3), words][k % 3]
    (people.to_csv if name.endswith(".csv") else people.to_excel)(name, index=False)
    pairs = rng.choice(n, (2_000, 2), replace=False)
    ratings = pd.DataFrame(pairs, columns=["left", "right"]).assign(distance=rng.beta(4, 16, 2_000))
    ratings.to_csv("ratings.csv", index=False)


def past_the_limits():
    """Small files that are past each limit, and a command for each."""
    Path("big.csv.gz").write_bytes(gzip.compress(b"1,f,0.5\n" * 2**21) * 128)
    with ZipFile("big.xlsx", "w", ZIP_DEFLATED) as book, book.open("xl/sheet1.xml", "w") as part:
        for _ in range(120):
            part.write(b" " * 2**24)
    with Workbook("stray.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "id")
        sheet.write("XFD1048576", "x")
    parquet.write_table(pa.table({str(k): pa.nulls(10**7) for k in range(25)}), "big.parquet")
    Path("deep.json").write_text('{"format": "mmfair", "state": ' + "[" * 5000 + "]" * 5000 + "}")
    tables = "big.csv.gz", "big.xlsx", "stray.xlsx", "big.parquet"
    return [
        *(f"repair {name} {REPAIR} f.csv" for name in tables),
        "apply deep.json in.csv --out f.csv",
        "ask pairs in.csv --id id --groups sex --out f.csv --budget 10000001",
    ]


def python(*words):
    """The seconds and the peak megabytes of one process."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, ended, usage = os.wait4(subprocess.Popen([sys.executable, *words], **quiet).pid, 0)
    assert os.waitstatus_to_exitcode(ended) == 0, words
    return time.perf_counter() - began, usage.ru_maxrss / 1e3


def show(case, ours, baseline):
    print(
        f"{case}: {ours[0]:.2f} s in {ours[1]:,.0f} MB, which is {ours[0] / baseline[0]:.2f} of "
        f"pandas' {baseline[0]:.2f} s"
    )


def main():
    quickest = [
        min(python(*w) for _ in range(5)) for w in (["-m", "mmfair", "-h"], ["-c", "import pandas"])
    ]
    show("--help, against importing", *quickest)
    for kind, n, width, copy in [
        ("csv", 1_000_000, 50, "read_csv('in.csv').to_csv('copy.csv', index=False)"),
        ("xlsx", 100_000, 20, "read_excel('in.xlsx', **slow).to_excel('copy.xlsx', **slow)"),
    ]:
        in_fresh_process(write_files, f"in.{kind}", n, width)
        ours = python("-m", "mmfair", "repair", f"in.{kind}", *REPAIR.split(), f"out.{kind}")
        show(
            f"repair, {kind} of {n:,} by {width}",
            ours,
            python("-c", f"import pandas; slow = dict(engine='openpyxl'); pandas.{copy}"),
        )
    for command in in_fresh_process(past_the_limits):
        began = time.perf_counter()
        done = subprocess.run(
            [sys.executable, "-c", CAPPED, *command.split()], capture_output=True, text=True
        )
        assert done.returncode == 2, done.stderr
        assert re.search("the limit|the range", done.stderr), done.stderr
        print(f"{time.perf_counter() - began:.1f} s, within 2 GB: {done.stderr.splitlines()[-1]}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
