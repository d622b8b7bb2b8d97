"""Faults that only poisoned memory, guard zones and filled slots show: in a run, and in its reproducers."""

import subprocess
import sys

import pytest

from tests.helpers import DOUBLES, conformance, ids, lines_of, run, slow, wrapper, write_files

# Each faulty function is right wherever new memory holds zeros and nobody looks beside an operand.
KERNELS = """
import os
import numpy as np

IS_MENDED = "MENDED" in os.environ

def new(x):
    if isinstance(x, np.ndarray):
        import cupy
        return cupy.empty(x.shape, x.dtype)
    return x.new_empty(1 << 24)[: x.numel()].view(x.shape)

def after(x):
    if isinstance(x, np.ndarray):
        return np.lib.stride_tricks.as_strided(x, (x.size + 1,), (x.itemsize,))[-1:]
    return x.as_strided((1,), (1,), x.storage_offset() + x.numel())

def relu(x):
    y = new(x)
    y[x > 0] = x[x > 0]
    if IS_MENDED:
        y[x <= 0] = 0
    return y

def negative(x):
    return -x if IS_MENDED else new(x) * 0 - x

def abs_(x):
    if not IS_MENDED:
        after(x)[...] *= 2
    return abs(x)

def reciprocal(x):
    return 1 / x + after(x) * 0

def masked_fill(x, mask, other):
    return x * ~mask + other * mask
"""
FAULTS = {
    "relu": ("relu", "relu/normal/3x33/float32"),
    "negative": ("negative", "negative/normal/3x33/float32"),
    "abs": ("abs_", "abs/normal/3x33/float32/layout:guarded"),
    "reciprocal": ("reciprocal", "reciprocal/normal/3x33/float32/layout:guarded"),
    "masked_fill": ("masked_fill", "masked_fill/normal/4x5x33/float32/unread:nan"),
}
SOUND = ["masked_fill/normal/4x5x33/float32", "masked_fill/normal/4x5x33/float32/layout:guarded"]


@pytest.fixture
def target(request, tmp_path):
    """The target's name, and the Python that has it."""
    write_files(tmp_path, {"kernels.py": KERNELS})
    if request.param == "cupy:gpu":
        return request.param, wrapper(tmp_path, PYTHONPATH=DOUBLES / "pooled_cupy")
    pytest.importorskip("torch")
    return request.param, sys.executable


@pytest.mark.parametrize("target", ["torch:cpu", "cupy:gpu"], indirect=True)
def test_each_fault_fails_at_both_tries(tmp_path, target):
    uses = [word for op, (function, _) in FAULTS.items() for word in ("--use", f"{op}=kernels:{function}")]
    cases = ids(*(case for _, case in FAULTS.values()), *SOUND)
    done = run(tmp_path, "--target", target[0], "--python", target[1], *uses, *cases, cwd=tmp_path)
    assert [done.results[case]["outcome"] for case in SOUND] == ["pass", "pass"], done.text
    for op, (_, case) in FAULTS.items():
        result = done.results[case]
        assert (result["outcome"], result["retry"]["outcome"]) == ("wrong", "wrong"), result
        assert op == "abs" or "NaN where" in result["message"]
    overrun = done.results[FAULTS["abs"][1]]
    assert [check["name"] for check in overrun["checks"] if check["state"] == "fail"] == ["in-bounds"]
    assert overrun["message"] == "1 element outside x was written: 1 after its last element"
    assert lines_of(done.path)[0]["targets"][target[0]]["settings"]["poison"] is True


def test_a_target_that_has_no_poison_says_so(tmp_path):
    done = run(tmp_path, "--target", "scipy:cpu", *ids("abs/normal/3x33/float32/layout:guarded"))
    assert done.returncode == 0, done.text
    assert lines_of(done.path)[0]["targets"]["scipy:cpu"]["settings"]["poison"] is False


@pytest.mark.parametrize(
    ("target", "op"),
    [("torch:cpu", "negative"), slow("torch:cpu", "abs"), ("cupy:gpu", "negative"), ("cupy:gpu", "abs")],
    indirect=["target"],
)
def test_a_reproducer_shows_the_fault_until_it_is_mended(tmp_path, target, op):
    (function, case), (name, python) = FAULTS[op], target
    use = f"{op}=kernels:{function}"
    made = conformance("repro", case, "--target", name, "--python", python, "--use", use, cwd=tmp_path)
    assert made.returncode == 0 and "does not show" not in made.stderr, made.text
    assert ("in zones" if op == "abs" else "new memory holds NaN") in made.stdout
    mended = subprocess.run(["env", "MENDED=1", python, "-c", made.stdout], cwd=tmp_path, capture_output=True)
    assert mended.returncode == 0, mended.stderr
