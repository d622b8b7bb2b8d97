"""Fourier transforms of real signals, back from a spectrum, and over several axes.

`points` is the signal's length, if it is not 0.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from conformance import Axis, Case, Grid, Inputs, Param, Settings, grid
from conformance.inputs.tensors import tensor

from .._tensors import Requirements, axis_name, has_axis, other_axes, tensor_op
from .._usual import LAST, MIDDLE, brief, launches, usual, widths

_REAL, _COMPLEX = ("float32", "float64"), ("complex64", "complex128")
_KINDS = ("normal", "offset", "large", "small")
_NORM = {"scaling": Param("backward", ["ortho", "forward"])}
_PARAMS = {"axis": Param(-1), "points": Param(0), **_NORM}
_SCALINGS = [{"scaling": "ortho"}, {"scaling": "forward"}]
#: Powers of two, small factors, and a prime, which takes Bluestein's algorithm.
_LENGTHS = widths("3x{n}", [2, 129, 1024, 1031])


def _length(case: Settings) -> int:
    n = case.shape[case["axis"]]
    return int(case["points"] or (2 * (n - 1) if case.is_complex else n))


def _requires(case: Case) -> Requirements:
    yield from has_axis(case)
    yield all(case.shape) and _length(case) > 0, "an input and an output that are not empty"


def _inputs(case: Case, rng: Generator) -> Inputs:
    """A real signal's spectrum is real at frequency 0 and at the highest. `ignored-parts` is far from real there."""
    x, n = tensor(rng, case.kind, case.shape, case.dtype), _length(case)
    if case.is_complex:
        ends = np.moveaxis(x, case["axis"], 0)[: n // 2 + 1 : max(n // 2 + n % 2, 1)]
        ends.imag = 100 if case.kind == "ignored-parts" else 0
    return Inputs({"x": x})


def _rfft_grids() -> Iterator[Grid]:
    ways = [{"axis": 0}, {"points": 20}, {"points": 65}, *_SCALINGS]
    yield from usual("4x5x32", _REAL, _KINDS, sizes=["3x1", *_LENGTHS], options=ways)
    yield grid("standard", "a long signal", kind="normal", shape=["2x65537", "1x1048576"], dtype="float32")
    yield from launches(["{n}x4", MIDDLE, LAST], ["{n}x256"], huge_dtype="float32")


def _irfft_grids() -> Iterator[Grid]:
    ways = [{"axis": 0}, {"points": 20}, {"points": 65}, *_SCALINGS]
    yield from usual("4x5x33", _COMPLEX, ("normal", "ignored-parts"), sizes=_LENGTHS, options=ways)
    long = {"shape": ["1x513", "1x4097", "2x32769"], "scaling": "forward", "dtype": "complex64"}
    yield grid("standard", "long signals", kind=["normal", "ignored-parts"], **long)
    yield from launches(["{n}x3", MIDDLE, LAST], dtype="complex64")
    yield grid(
        "full", "32-bit offsets overflow", kind="normal", shape=["8388700x129", "16777300x129"], dtype="complex64"
    )


def _ifft_length(case: Settings) -> int:
    return int(case["points"] or case.shape[case["axis"]])


def _ifft_requires(case: Case) -> Requirements:
    yield from has_axis(case)
    yield all(case.shape) and _ifft_length(case) > 0, "an input and an output that are not empty"


def _ifft_grids() -> Iterator[Grid]:
    ways = [{"axis": 0}, {"points": 20}, {"points": 65}, *_SCALINGS, "3x1024", "3x1031"]
    yield from brief("4x5x33", (*_COMPLEX, *_REAL), ["normal"], ways)
    yield grid("standard", "a conjugate", kind="normal", shape="4x5x33", layout="conjugated", dtype="complex64")
    yield grid("standard", "one point, and many", kind="normal", shape=["3x1", "2x65537"], dtype="complex64")
    yield from launches(["{n}x4", MIDDLE, LAST], ["{n}x256"], dtype="complex64", huge_dtype="complex64", blocks=[1])


def _fftn_grids() -> Iterator[Grid]:
    sizes = ["1x1", "32x32", "3x31x129", {"shape": "3x4x5x6", "rank": 4}]
    yield from usual("4x6x10", (*_COMPLEX, *_REAL), ["normal"], sizes=sizes, options=[{"rank": 3}, *_SCALINGS])
    yield from launches(["{n}x2x2"], dtype="complex64")
    yield grid("full", "32-bit offsets overflow", kind="normal", shape="8388700x16x16", dtype="complex64")


OPS = [
    tensor_op(
        "rfft",
        "the spectrum of a real signal",
        _rfft_grids,
        axes=other_axes,
        requires=_requires,
        params=_PARAMS,
        inputs=_inputs,
        options=lambda case: {"n": _length(case)},
        kinds=_KINDS,
        dtypes=_REAL,
        linear=True,
    ),
    tensor_op(
        "irfft",
        "the real signal with a spectrum",
        _irfft_grids,
        axes=other_axes,
        requires=_requires,
        params=_PARAMS,
        inputs=_inputs,
        options=lambda case: {"n": _length(case)},
        kinds=("normal", "ignored-parts"),
        dtypes=_COMPLEX,
        linear=True,
    ),
    tensor_op(
        "ifft",
        "the inverse Fourier transform along an axis",
        _ifft_grids,
        axes=other_axes,
        requires=_ifft_requires,
        params=_PARAMS,
        options=lambda case: {"n": _ifft_length(case)},
        kinds=["normal"],
        dtypes=(*_COMPLEX, *_REAL),
        linear=True,
    ),
    tensor_op(
        "fftn",
        "the Fourier transform over the last `rank` axes",
        _fftn_grids,
        axes=lambda case: [
            Axis(axis_name(case, at), at, {"x": at}, at) for at in range(len(case.shape) - case["rank"])
        ],
        requires=lambda case: iter(
            [(0 < case["rank"] <= len(case.shape) and all(case.shape), "that many axes, and none empty")]
        ),
        params={"rank": Param(2), **_NORM},
        inputs=lambda case, rng: Inputs({"x": tensor(rng, case.kind, case.shape, case.dtype)}),
        kinds=["normal"],
        dtypes=(*_COMPLEX, *_REAL),
        linear=True,
    ),
]
