"""What a script says where the suite would use a backend."""

from __future__ import annotations

from typing import NamedTuple

from conformance.case.target import Target


class Plumbing(NamedTuple):
    """Lines of set-up; expressions in `x` to copy it; and function bodies in `f`, `xs` and `seeds` for derivatives."""

    setup: list[str]
    upload: str
    download: str
    helpers: str = ""
    reverse: str = ""
    forward: str = ""
    compiler: str = ""


def plumbing(target: Target) -> Plumbing:
    index, on_gpu, variants = target.index or 0, target.device == "gpu", target.variant_names
    if target.framework == "torch":
        preferred = [
            f"torch.backends.cuda.preferred_linalg_library({v!r})" for v in variants if v in ("magma", "cusolver")
        ]
        return Plumbing(
            ["import torch", *["torch.backends.cuda.matmul.allow_tf32 = False"] * on_gpu, *preferred],
            f"torch.tensor(x, device={f'cuda:{index}' if on_gpu else 'cpu'!r})",
            "(x.float() if x.dtype == torch.bfloat16 else x).detach().cpu().resolve_conj().resolve_neg().numpy()",
            "adjoint=lambda x: x.mH, triangle=lambda x, lower: x.tril() if lower else x.triu()",
            "xs = [x.detach().requires_grad_() for x in xs]\n"
            "    ys, seeds = zip(*[(y, seed) for y, seed in zip(f(*xs), seeds) if y.requires_grad])\n"
            "    return torch.autograd.grad(ys, xs, seeds)",
            "return torch.func.jvp(f, tuple(xs), tuple(seeds))[1]",
        )
    if target.framework == "jax":
        settings = {"jax_enable_x64": True, "jax_default_matmul_precision": "highest"}
        return Plumbing(
            ["import jax", *(f"jax.config.update({name!r}, {value!r})" for name, value in settings.items())],
            f"jax.device_put(x, jax.devices({target.device!r})[{index}])",
            "np.asarray(x, 'float32' if x.dtype == 'bfloat16' else None)",
            "adjoint=lambda x: x.conj().mT, triangle=lambda x, lower: (jax.numpy.tril if lower else jax.numpy.triu)(x)",
            "return [g.conj() for g in jax.vjp(f, *xs)[1](tuple(seed.conj() for seed in seeds))]",
            "return jax.jvp(f, tuple(xs), tuple(seeds))[1]",
            "@jax.jit" * ("jit" in variants),
        )
    if target.framework == "tensorflow":
        return Plumbing(
            [
                "import tensorflow as tf",
                "tf.config.set_soft_device_placement(False)",
                "tf.config.experimental.enable_tensor_float_32_execution(False)",
                f"tf.device('{target.device.upper()}:{index}').__enter__()",
            ],
            "tf.identity(x)",
            "np.asarray(x, 'float32' if x.dtype == tf.bfloat16 else None)",
            "adjoint=tf.linalg.adjoint, triangle=lambda x, lower: tf.linalg.band_part(x, -int(lower), int(lower) - 1)",
            "with tf.GradientTape() as tape:\n        tape.watch(xs)\n        ys = f(*xs)\n"
            "    return tape.gradient(list(ys), xs, seeds, unconnected_gradients='zero')",
            "with tf.autodiff.ForwardAccumulator(xs, seeds) as accumulator:\n        ys = f(*xs)\n"
            "    return accumulator.jvp(ys, unconnected_gradients='zero')",
            f"@tf.function(jit_compile={'xla' in variants}, autograph=False)" * bool({"xla", "graph"} & set(variants)),
        )
    if target.framework == "cupy":
        setup = ["import cupy", "import cupyx", f"cupy.cuda.Device({index}).use()", "cupyx.seterr(linalg='raise')"]
        return Plumbing(setup, "cupy.array(x)", "cupy.asnumpy(x)")
    return Plumbing(["import scipy"], "np.array(x)", "np.asarray(x)")


#: For each layout, the host array that is uploaded in place of `x`, and the view then taken of the device's copy `y`.
VIEWS = {
    "transposed": ("x.swapaxes(-1, -2).copy()", "y.swapaxes(-1, -2)"),
    "strided": ("x.repeat(2, -1).repeat(2, -2)", "y[..., 1::2, 1::2]"),
    "offset": ("np.pad(x, [(0, 0)] * (x.ndim - 2) + [(1, 0), (1, 1)], constant_values=np.nan)", "y[..., 1:, 1:-1]"),
    "expanded": ("x[:1]", "{module}.broadcast_to(y, shape)"),
    "conjugated": ("x.conj()", "y.conj()"),
    "channels-last": ("np.moveaxis(x, 1, -1).copy()", "{module}.moveaxis(y, -1, 1)"),
}
BFLOAT16 = {"torch": "{}.bfloat16()", "jax": "{}.astype('bfloat16')", "tensorflow": "tf.cast({}, tf.bfloat16)"}
MODULES = {"tensorflow": "tf"}
