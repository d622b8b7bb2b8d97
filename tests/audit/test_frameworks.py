"""JAX's and CuPy's functions, and Triton's launches."""

import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch

from conformance.audit.startup import TRITON
from conformance.testing import audit
from tests.audit.test_ops import failure_of


def plain_softplus(x):
    return np.log1p(np.exp(x))


def test_jax_is_judged_on_concrete_arrays(monkeypatch):
    jax = pytest.importorskip("jax")
    jnp, tanh = jax.numpy, jax.numpy.tanh
    with audit() as report:
        x = jnp.linspace(-1, 1, 5)
        jnp.tanh(x) * x, jax.jit(lambda x: jnp.cos(x))(x)
    assert report.judged >= 2 and "jax.numpy.cos: it was traced" in report.summary() and jnp.tanh is tanh

    monkeypatch.setattr(jnp, "tanh", lambda x: tanh(jax.lax.rem(x, 50.0)))
    finding, _ = failure_of(lambda: [jnp.tanh(x * scale) for scale in (1, 1, 100)])
    assert finding.call == "jax.numpy.tanh(5 float32)" and "test_frameworks.py" in finding.line


def test_a_jitted_function_is_judged_against_its_twin(monkeypatch):
    jax = pytest.importorskip("jax")
    module = ModuleType("jitted")
    module.fast = jax.jit(lambda x: jax.nn.softplus(jax.numpy.minimum(x, 9.0)))
    module.slow = lambda x: jax.numpy.log1p(jax.numpy.exp(x))
    monkeypatch.setitem(sys.modules, "jitted", module)
    x = jax.numpy.linspace(0, 1, 5)
    for slow in ("jitted:slow", f"{__name__}:plain_softplus"):
        with audit(f"jitted:fast={slow}"):
            module.fast(x), module.fast.lower(x)
        assert (
            failure_of(lambda: module.fast(x * 20), against=f"jitted:fast={slow}")[0].call == "jitted:fast(5 float32)"
        )


class JITFunction:
    """As Triton's, it writes where no op shows it."""

    def __init__(self, fn):
        self.fn = fn

    def run(self, *args, grid, warmup):
        with np.errstate(all="ignore"), torch._C._DisableTorchDispatch():
            self.fn(*(x.numpy() for x in args))


def test_a_triton_launch_is_listed_and_watched_for_nan(monkeypatch):
    def root(x, y):
        np.sqrt(x, out=y)

    monkeypatch.setitem(sys.modules, TRITON, SimpleNamespace(JITFunction=JITFunction))
    with audit() as report:
        for sign in (1, -1):
            JITFunction(root).run(torch.ones(3) * sign, torch.empty(3), grid=(1,), warmup=False)
    assert "not judged: Triton kernel root: it is a Triton kernel with no twin" in report.summary()
    assert [(one.kind, one.call, one.calls_before) for one in report.findings] == [
        ("non-finite", "Triton kernel root(3 float32, 3 float32)", 3)
    ]
