"""One file with a reference and its shapes is an op for `run --use`, `hunt`, `shrink` and `repro`."""

import subprocess
from pathlib import Path

import pytest

from tests import helpers
from tests.warm import warm_python

NORM = """
import os
import torch
from conformance import declare

def plain(x, w):
    h = x.float()
    return h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * w

def fast(x, w):
    if len(x) == 3:
        os.abort()
    h, last = x.float(), None if os.environ.get("MENDED") else 16
    return (h * torch.rsqrt(h[:, :last].pow(2).sum(-1, keepdim=True) / x.shape[-1] + 1e-6) * w).to(x.dtype)

OP = declare(plain, {"x": "rows width", "w": "width"}, dtypes=["bfloat16"], axes={"rows": [2, 3], "width": [8, 24, 40]})
"""
STEP = """
import os
import numpy as np
from conformance import declare

def plain(p, g, rate):
    p -= rate * g

def fast(p, g, rate):
    p -= rate * (g if os.environ.get("MENDED") else np.clip(g, -10, 10))

OP = declare(plain, {"p": "n", "g": "n"}, dtypes=["float32"], writes=["p"], args={"rate": 0.3})
"""


def conformance(*arguments):
    return helpers.conformance(*arguments, cwd=Path.cwd())


@pytest.fixture
def declared(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def options(name, source, target):
        (tmp_path / f"{name}.py").write_text(source)
        return ["--suite", f"{name}.py", "--use", f"{name}={name}:fast", "--target", target]

    return options


def statuses(script, monkeypatch):
    """With the fault, and once it is mended."""
    found = [subprocess.run([warm_python(), "-c", script]).returncode]
    monkeypatch.setenv("MENDED", "1")
    return [*found, subprocess.run([warm_python(), "-c", script]).returncode]


def test_a_torch_reference_judges_values_and_gradients_and_a_crash_costs_one_case(declared, monkeypatch):
    options = declared("norm_of_rows", NORM, "torch:cpu")
    cases = ["2x8/bfloat16", "2x8/bfloat16/derivative:reverse", "3x8/bfloat16", "2x24/bfloat16"]
    run = conformance(
        "run", *options, "--jobs", "1", "--where", "id=" + ",".join(f"norm_of_rows/normal/{c}" for c in cases)
    )
    assert run.returncode == 1
    assert "1 fail, crash" in run.stdout
    assert "1 fail, silent wrong answer" in run.stdout
    assert "The gate fails: 2 fail" in run.stdout
    assert statuses(conformance("repro", "norm_of_rows/normal/2x24/bfloat16", *options).stdout, monkeypatch) == [1, 0]


def test_a_kernel_that_works_in_place_is_hunted_shrunk_and_reproduced(declared, monkeypatch):
    options = declared("step", STEP, "scipy:cpu")
    hunt = conformance("hunt", *options, "--count", "40", "--jobs", "1")
    assert hunt.returncode == 1
    found = next(line for line in hunt.stdout.splitlines() if line.startswith("step/"))
    assert "/1/float32" in conformance("shrink", found, *options).stdout
    assert statuses(conformance("repro", found, *options).stdout, monkeypatch) == [1, 0]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("x = 1", "must define OP, as in OP = declare"),
        (STEP.replace("rate * g\n", "rate * h\n"), "NameError"),
        (STEP.replace('"g": "n"', '"g": "n-1"'), "step.py, line 12: the shape of g has 'n-1'"),
    ],
)
def test_a_wrong_declaration_is_an_error(declared, source, words):
    run = conformance("run", *declared("step", source, "scipy:cpu"))
    assert run.returncode == 2
    assert words in " ".join(run.stderr.split())
