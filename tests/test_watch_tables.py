"""The tables in cases/bindings/ undo the suite's calls: watching a case's call gives that case again."""

import ast
import os
import re
import sys

import pytest

from conformance.bindings.seen import Other, Seen, Sparse
from conformance.case.catalog import Catalog
from conformance.case.listed import read_cases
from conformance.watch.records import Recorded
from conformance.watch.translate import Tables
from tests.helpers import DOUBLES, ROOT, conformance, slow

CATALOG = Catalog()
TABLES = Tables(CATALOG)
#: What the calls of CuPy, JAX and TensorFlow use only to arrange operands and outputs, or to ask about the device.
ARRANGING = """
    add adjoint band_part bias_add broadcast_to copyto devices eye expand_dims float16 float32 float64 inf int32 max
    meshgrid moments moveaxis one_hot ones promote_types real repeat set_diag SparseTensor swapaxes transpose tril triu
    default_backend diff full ones_like
"""
WITH_OPTIONS = """
    addcdiv/normal/3x5/float32/value:-0.5
    attention/normal/2x4x5x8/float32/keys:7/masked:additive/scale:0.5/sharing:2
    avg_pool/normal/2x3x7/float32/padding:counted
    conv/normal/2x4x9x8/float32/bias:false/dilation:2x1/filters:6/groups:2/kernel:2x3
    conv_transpose/normal/2x4x5x6/float32/bias:false/extra:1/filters:6/stride:2
    cholesky_solve/normal/3x4x4/float32/rhs:5/triangle:upper
    einsum/normal/2x3x4/float32/columns:5/equation:scores
    grouped_matmul/normal/9x8/float32/columns:4/groups:3
    ifft/normal/3x9/complex64/points:17/scaling:ortho
    index/normal/3x4x5x6/float32/axis:1/step:2
    int_matmul/normal/3x64/float32/columns:32/group_size:32/quantized:int4
    int_matmul/normal/3x64/float32/columns:8
    irfft/normal/3x9/complex64/points:17/scaling:ortho
    matmul/normal/3x5x8/float32/b.shape:8x4/rhs:4
    max_pool/normal/2x3x9x9/float32/kernel:3x5/padding:ignored
    norm/normal/3x4/float32/order:inf
    pad/normal/2x3x5x6/float32/after:0x2/before:1x3
    roll/normal/2x3x4/float32/axis:1/shift:1x-2
    scaled_matmul/normal/3x32/float8_e4m3fn/scaling:row/to:float32
    scatter_add/normal/5x3/float32/count:7/per:slices
    solve/normal/4x4/float32/vector:true
    stack/normal/3x5/float32/axis:-1
    var/normal/4x5x6/float32/axis:0x2/correction:1/keepdims:false
"""
#: Where a framework's call of the plain case is not one function, or cannot say which of two ids it is.
SPELT_OTHERWISE = {
    "torch": "sparse_matmul sparse_solve_triangular",
    "jax": "conv conv_transpose lu masked_fill matrix_rank median paged_attention scaled_matmul upsample_nearest",
    "tensorflow": "argmax batch_norm conv conv_transpose fft linspace lstsq masked_fill upsample_nearest",
    "cupy": "masked_fill median slice_scatter sort upsample_nearest",
}


def plain_case(op):
    cases = (case for case in CATALOG.cases(op, "standard") if case.kind == "normal" and "16" not in case.dtype)
    return next((case.id for case in cases if not case.changed and 1 < case.facts["elements"] < 5000), None)


@pytest.mark.parametrize("framework", ["torch", slow("jax"), slow("tensorflow"), slow("cupy")])
def test_watching_a_cases_call_gives_that_case(tmp_path, framework):
    ops = [op for name, op in CATALOG.ops.items() if name not in SPELT_OTHERWISE[framework].split()]
    ops = [op for op in ops if not op.composite]
    (tmp_path / "ids").write_text("\n".join([*filter(None, map(plain_case, ops)), WITH_OPTIONS]))
    program = [sys.executable, "-m", "tests.suite_calls", framework, tmp_path / "ids"]
    environment = {**os.environ, "PYTHONPATH": str(DOUBLES / "numpy_cupy")}
    done = conformance("watch", "--out", tmp_path / "calls", "--", *program, env=environment)
    offered = set(done.stdout.split())
    assert done.returncode == 0 and len(offered) > 90, done.stderr
    assert offered - {one.case.id for one in read_cases(tmp_path / "calls", CATALOG)} == set()


@pytest.mark.parametrize("framework", ["cupy", "jax", "tensorflow"])
def test_every_function_that_the_suite_calls_is_watched(framework):
    homes = {"tf": "tensorflow", "jnp": "jax.numpy", "jsl": "jax.scipy.linalg", "csl": "cupyx.scipy.linalg"}
    homes |= {name: name for name in ("jax", "cupy", "cupyx")}
    used = set()
    for path in (path for path in ROOT.glob(f"cases/calls/{framework}/*.py") if path.stem not in ("fixes", "blocks")):
        nodes = list(ast.walk(ast.parse(path.read_text())))
        imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module.startswith(framework)]
        known = homes | {alias.name: f"{node.module}.{alias.name}" for node in imports for alias in node.names}
        for text in (ast.unparse(node) for node in nodes if isinstance(node, ast.Attribute)):
            if re.fullmatch(r"[\w.]+", text) and text.partition(".")[0] in known:
                used.add(known[text.partition(".")[0]] + text[text.index(".") :])
    watched = TABLES.names[framework]["functions"]
    left = {name for name in used if not any(f"{one}.".startswith(f"{name}.") for one in watched)}
    left -= {name for name in left if any(other.startswith(f"{name}.") for other in left)}
    assert len(used) > 80
    assert {name.rpartition(".")[2] for name in left} <= {*ARRANGING.split(), "BCOO", "BCSR"}


def test_the_ops_without_a_gradient_are_those_whose_grids_have_none():
    def has_gradient(op):
        return any(case["derivative"] == "reverse" for case in CATALOG.cases(op, "standard"))

    assert [name for name, op in CATALOG.ops.items() if op.has_gradient != has_gradient(op)] == []


def translated(function, *args, **kwargs):
    found = TABLES.translate(Recorded(function, args, tuple(kwargs.items())))
    return found.why_not or " ".join([*(case.id for case in found.cases), *found.differs])


def test_calls_that_the_suite_does_not_make():
    image, kernel, x = Seen((2, 8, 8, 3), "float32"), Seen((3, 3, 3, 4), "float32"), Seen((4, 6), "float32")
    assert translated(
        "jax.lax.conv_general_dilated", image, kernel, (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
    ) == ("conv/normal/2x3x8x8/float32/bias:false/filters:4/pad:1 the order of its axes")
    assert translated("tensorflow.nn.conv2d", image, kernel, (1, 2, 2, 1), "SAME", name="stem") == (
        "conv/normal/2x3x8x8/float32/bias:false/filters:4/pad:1/stride:2 uneven padding"
    )
    assert translated("torch.einsum", "bqhd,bkhd->bhqk", image, image) == (
        "matmul/normal/16x8x3/float32/rhs:8 the order of its axes"
    )
    assert translated("torch.addmm", Seen((5,), "float32"), x, Seen((6, 5), "float32", strides=(5, 1))) == (
        "linear/normal/4x6/float32/columns:5/w.layout:transposed"
    )
    assert translated("torch.sum", input=x, axis=0, keepdims=True) == "sum/normal/4x6/float32/axis:0"


def test_a_call_with_no_case_says_why():
    x = Seen((4, 6), "float32")
    assert translated("torch.round", x, decimals=2) == "arguments that the op does not take"
    assert translated("torch.exp", Seen((4,), "float8_e5m2")) == "exp has no float8_e5m2"
    assert translated("cupy.exp", Seen((4,), "float32", strides=(-1,))) == "negative strides"
    assert translated("torch.cat", Other("a long list")) == "a long list"
    assert translated("torch.Tensor.__getitem__", x, (Seen((3,), "int64"), 2)).startswith("a number, a slice or a list")
    assert translated("torch.linalg.inv", x) == "inv needs square matrices"


def floats(*shape, dtype="float32"):
    return Seen(shape, dtype)


LAYERS, HALF, TARGET = "torch.nn.functional", floats(4, 4, dtype="bfloat16"), Seen((4,), "int64")
LABELS, LENGTHS = Seen((2, 3), "int64"), Seen((2,), "int64")
WINDOW = (floats(2, 3, 8, 8), 0.0, Other("max"), (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
FRAMES = {"nperseg": 16, "boundary": None, "padded": False}
STFT = "stft/normal/3x64/float32/hop:8"
TRIANGLE = (floats(6, 2), Sparse((6, 6), "float32", "csr", 12))
SUBSTITUTION = "sparse_solve_triangular/normal/6x6/float32/per_row:2/rhs:2/triangle:upper"


@pytest.mark.parametrize(
    ("function", "args", "kwargs", "said"),
    [
        (f"{LAYERS}.rms_norm", (HALF, (4,)), {}, f"rms_norm/normal/4x4/bfloat16/affine:false/eps:{2.0**-23}"),
        (
            f"{LAYERS}.interpolate",
            (floats(1, 2, 5, 5),),
            {"scale_factor": 1.7, "mode": "bilinear"},
            "upsample_linear/normal/1x2x5x5/float32/size:8 a scale_factor that gives no whole size",
        ),
        (
            f"{LAYERS}.cross_entropy",
            (floats(4, 6), TARGET),
            {"ignore_index": 0, "size_average": False},
            "cross_entropy/normal/4x6/float32/reduction:sum ignore_index",
        ),
        (
            f"{LAYERS}.ctc_loss",
            (floats(9, 2, 5), LABELS, LENGTHS, LENGTHS),
            {"blank": 4, "zero_infinity": True},
            "ctc_loss/normal/9x2x5/float32/reduction:mean a log_softmax before it blank zero_infinity",
        ),
        ("torch.triangular_solve", TRIANGLE, {"transpose": True}, f"{SUBSTITUTION} transpose"),
        ("torch.triangular_solve", TRIANGLE, {"unitriangular": True}, f"{SUBSTITUTION} unitriangular"),
        ("tensorflow.linalg.matvec", (floats(3, 4, 6), floats(3, 6)), {}, "matmul/normal/3x4x6/float32/rhs:1"),
        ("jax.lax.reduce_window", (*WINDOW, (1, 1, 2, 2)), {}, "a dilated input"),
        (
            "jax.lax.reduce_window",
            (*WINDOW, None, (1, 1, 2, 2)),
            {},
            "max_pool/normal/2x3x8x8/float32/dilation:2/kernel:2",
        ),
        (
            "jax.numpy.matmul",
            (HALF, HALF),
            {"preferred_element_type": "float32"},
            "matmul/normal/4x4/bfloat16/rhs:4 preferred_element_type",
        ),
        (
            "jax.lax.dot_general",
            (HALF, HALF, (((1,), (0,)), ((), ()))),
            {"preferred_element_type": "float32"},
            "matmul/normal/4x4/bfloat16/rhs:4 preferred_element_type",
        ),
        ("jax.scipy.signal.stft", (floats(64, 3),), {**FRAMES, "axis": 0}, STFT),
        ("jax.scipy.signal.stft", (floats(3, 64),), {**FRAMES, "nfft": 32}, f"{STFT} nfft"),
        ("jax.scipy.signal.stft", (floats(3, 64),), {**FRAMES, "detrend": "linear"}, f"{STFT} detrend"),
        ("jax.scipy.signal.stft", (floats(3, 64),), {**FRAMES, "return_onesided": False}, f"{STFT} both halves"),
    ],
)
def test_an_argument_is_in_the_case_or_is_said_to_be_left_out(function, args, kwargs, said):
    assert translated(function, *args, **kwargs) == said


DEFAULT_OF_64_BITS = {
    "torch": "import torch as xp; xp.set_default_dtype(xp.float64)",
    "jax": "import jax, jax.numpy as xp; jax.config.update('jax_enable_x64', True)",
}


@pytest.mark.parametrize("framework", ["torch", slow("jax")])
def test_a_range_has_the_programs_default_dtype(tmp_path, framework):
    program = f"{DEFAULT_OF_64_BITS[framework]}; xp.arange(0.0, 4.0, 0.5); xp.linspace(0, 1, 5)"
    done = conformance("watch", "--out", tmp_path / "calls", "--", sys.executable, "-c", program, env=os.environ)
    assert done.returncode == 0, done.stderr
    ranges = {"arange/normal/8/float64/step:0.5", "linspace/normal/5/float64/stop:1"}
    assert {one.case.id for one in read_cases(tmp_path / "calls", CATALOG)} == ranges
