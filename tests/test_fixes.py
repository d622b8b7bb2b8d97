"""The workarounds, called as users call them. `+fixes` runs of the suite judge their values."""

import inspect
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest

from tests.helpers import ROOT, run


@pytest.mark.parametrize("name", ["torch", "jax", "tensorflow"])
def test_a_module_imports_only_its_framework(name):
    others = {"torch", "jax", "tensorflow", "typer", "msgspec"} - {name} - {"jax" if name == "tensorflow" else ""}
    code = f"import sys, conformance.fixes.{name}; sys.exit(bool({others!r} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_signatures_are_the_frameworks_own():
    import jax.scipy.linalg
    import tensorflow as tf
    import torch

    from conformance.fixes import jax as for_jax
    from conformance.fixes import tensorflow as for_tf
    from conformance.fixes import torch as for_torch

    pairs = [
        (for_jax.expm, jax.scipy.linalg.expm),
        (for_jax.det, jax.numpy.linalg.det),
        (for_jax.lu, jax.lax.linalg.lu),
    ]
    pairs += [(for_tf.solve, tf.linalg.solve), (for_tf.expm, tf.linalg.expm)]
    for pair in [*pairs, (for_torch.interpolate, torch.nn.functional.interpolate)]:
        ours, theirs = ([(p.name, p.default) for p in inspect.signature(f).parameters.values()] for f in pair)
        assert ours == theirs


def test_the_pseudoinverse_route_of_lstsq_passes_the_suite(tmp_path):
    """It is the route on a GPU, and on the CPU for the driver `gels`."""
    (tmp_path / "cases" / "calls").mkdir(parents=True)
    (tmp_path / "cases" / "calls" / "torch.py").write_text(
        "from conformance.fixes import torch as fixes\nfrom conformance.worker.api import call\n\n"
        "@call\ndef lstsq(a, b, *, rcond):\n    return fixes.lstsq(a, b, rcond, driver='gels').solution\n"
    )
    done = run(tmp_path, "--target", "torch:cpu", "--suite", tmp_path, "--where", "op=lstsq", "--no-builtin-registry")
    assert done.returncode == 0, done.text


def test_lstsq_keeps_clear_of_the_native_call_on_rocm():
    import torch

    from conformance.fixes.torch import lstsq

    a, b = torch.randn(3, 8, dtype=torch.float64, requires_grad=True), torch.randn(3, dtype=torch.float64)
    refusing = mock.patch("torch.linalg.lstsq", side_effect=RuntimeError("only overdetermined systems"))
    with refusing, mock.patch("torch.version.hip", "6.4"):
        assert torch.allclose(a @ lstsq(a, b, driver="gels").solution, b)
        assert lstsq(a.T, torch.ones(8, 2).double(), driver="gels").residuals.shape == (2,)
        assert torch.autograd.gradcheck(lambda a: lstsq(a, b, driver="gels").solution, [a])


@pytest.mark.parametrize(
    "options", [{"size": (7, 5)}, {"scale_factor": 1.6}, {"scale_factor": 3, "mode": "nearest-exact"}]
)
def test_interpolate_selects_what_the_kernel_would(options):
    import torch

    from conformance.fixes.torch import interpolate

    x = torch.randn(65536, 1, 3, 3)
    assert torch.equal(interpolate(x, **options), torch.nn.functional.interpolate(x, **options))


def test_jax_expm_works_under_jit_vmap_and_grad():
    import jax

    from conformance.fixes.jax import expm

    def corner(t):
        return expm(t * np.float32([[0, 1], [1, 0]]))[0, 0]

    t = np.float32([0.1, 7.5, 30])
    assert np.allclose(jax.jit(jax.vmap(jax.grad(corner)))(t), np.sinh(t), rtol=1e-4)


@pytest.mark.parametrize("adjoint", [False, True])
def test_tensorflow_says_when_it_uses_the_cpu_and_keeps_the_gradient(adjoint):
    import tensorflow as tf

    from conformance.fixes import tensorflow as fixes

    a, b = tf.constant([[2, 1j], [0.5, 3]], tf.complex128), tf.constant([[1], [2j]], tf.complex128)

    def gradients(solve, expm):
        with tf.GradientTape() as tape:
            tape.watch([a, b])
            x = solve(expm(a), b, adjoint)
        return tf.concat(tape.gradient(x, [a, b]), 1)

    with mock.patch.object(fixes, "_gpu_lacks_solve", return_value=True), pytest.warns(fixes.CpuFallbackWarning):
        ours = tf.function(gradients)(fixes.solve, fixes.expm)
    assert np.allclose(ours, gradients(tf.linalg.solve, tf.linalg.expm), 1e-12, 0)


def test_jax_lu_redoes_only_the_doubtful_matrices_and_keeps_the_others_gradients():
    import jax

    from conformance.fixes.jax import _repaired_lu

    native = jax.lax.linalg.lu

    def spoiling(x):
        packed, pivots, permutation = native(x)
        if x.ndim == 2:
            return packed, pivots, permutation
        return packed.at[1, 2, 3].set(np.nan), pivots.at[1, 2].set(0), permutation.at[1, 2].set(0)

    x = np.random.default_rng(0).standard_normal((2, 3, 5, 5)).astype("f")
    x[1, 2, :, 2] = 0
    with mock.patch.object(jax.lax.linalg, "lu", spoiling):
        factors = _repaired_lu(x)
        gradient = jax.grad(lambda x: _repaired_lu(x)[0][0].sum())(x)
    assert all(map(np.array_equal, factors, native(x)))
    assert np.allclose(gradient[0], jax.grad(lambda x: native(x)[0].sum())(x[0]))
