"""What every test and example shares."""

import os
from importlib import import_module

import pytest

for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":  # the tests run in several processes
    os.environ.setdefault(name, "1")


@pytest.fixture(scope="session", autouse=True)
def usual_imports(doctest_namespace):
    for alias, module in {"mf": "mmfair", "np": "numpy", "pd": "pandas", "cp": "cvxpy"}.items():
        doctest_namespace[alias] = import_module(module)
