"""Convolution is a matrix product for each place in the kernel. Its transpose, and its gradients, are the same sums."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from types import EllipsisType

import numpy as np
from scipy.ndimage import maximum_filter

from conformance import Accumulated, Answer, Array, Bounded, Precision, Reference, Split, Terms
from conformance.checks.problem import Problem

from ._bilinear import plus, with_bias

#: The strides, the pads and the dilations, each with a number for each spatial axis.
Steps = Sequence[Sequence[int]]
Index = tuple[EllipsisType | slice | int, ...]
Convolve = Callable[[Array, Array, Sequence[int], Steps, int], Array]
#: The side of an output tile in Winograd's F(4, 3).
_TILE = 4


def _taps(
    wide: Sequence[int], narrow: Sequence[int], kernel: Sequence[int], steps: Steps
) -> Iterator[tuple[Index, Index, Index]]:
    """For each place in the kernel: the inputs that it meets, never padding; their outputs; and itself."""
    for tap in np.ndindex(*kernel):
        inputs, outputs = [], []
        for n, count, at, stride, pad, dilation in zip(wide, narrow, tap, *steps, strict=True):
            shift = at * dilation - pad
            first = max(-(shift // stride), 0)
            stop = max(min((n - 1 - shift) // stride + 1, count), first)
            inputs.append(slice(first * stride + shift, stop * stride + shift, stride))
            outputs.append(slice(first, stop))
        yield (..., *inputs), (..., *outputs), (..., *tap)


def _grouped(x: Array, groups: int) -> Array:
    """batch x groups x channels of a group x places."""
    return x.reshape(len(x), groups, x.shape[1] // groups, int(np.prod(x.shape[2:])))


def _by_group(w: Array, groups: int) -> Array:
    return w.reshape(groups, -1, w.shape[1])


def _forward(x: Array, w: Array, narrow: Sequence[int], steps: Steps, groups: int) -> Array:
    y = np.zeros((len(x), len(w), *narrow), np.result_type(x, w))
    for met, sent, tap in _taps(x.shape[2:], narrow, w.shape[2:], steps):
        y[sent] += (_by_group(w[tap], groups) @ _grouped(x[met], groups)).reshape(y[sent].shape)
    return y


def _transposed(y: Array, w: Array, wide: Sequence[int], steps: Steps, groups: int) -> Array:
    x = np.zeros((len(y), w.shape[1] * groups, *wide), np.result_type(y, w))
    for met, sent, tap in _taps(wide, y.shape[2:], w.shape[2:], steps):
        x[met] += (_by_group(w[tap], groups).swapaxes(1, 2) @ _grouped(y[sent], groups)).reshape(x[met].shape)
    return x


def _of_kernel(x: Array, y: Array, like: Array, steps: Steps, groups: int) -> Array:
    w = np.zeros(like.shape, np.result_type(x, y))
    for met, sent, tap in _taps(x.shape[2:], y.shape[2:], w.shape[2:], steps):
        w[tap] = (_grouped(y[sent], groups) @ _grouped(x[met], groups).swapaxes(2, 3)).sum(0).reshape(w.shape[:2])
    return w


def _may_transform(w: Array, steps: Steps) -> bool:
    """Whether a kernel may use Winograd's method or an FFT, as none does with strides, dilations or one place."""
    strides, _, dilations = steps
    return math.prod(w.shape[2:]) > 1 and max(*strides, *dilations) == 1


def _of_tiles(two_norm: Array, w: Array, steps: Steps) -> Array | float:
    """Winograd's method rounds each output like the largest of its tile, and an FFT like a typical one of its plane."""
    if not (_may_transform(w, steps) and two_norm.size):
        return 0
    sizes, spatial = np.nan_to_num(two_norm, posinf=0), tuple(range(2, two_norm.ndim))
    tiles = maximum_filter(sizes, (1, 1, *(2 * _TILE - 1 if side > 1 else 1 for side in w.shape[2:])))
    return np.asarray(np.maximum(tiles, np.sqrt((sizes * sizes).mean(spatial, keepdims=True))))


def _terms(convolve: Convolve, x: Array, w: Array, sides: Sequence[int], steps: Steps, groups: int) -> Terms:
    n = x.shape[1] // groups * math.prod(w.shape[2:])
    found = Terms.of(lambda x, w: convolve(x, w, sides, steps, groups), x, w, n=n)
    return found._replace(sensitivity=_of_tiles(found.two_norm, w, steps))


def _per_channel(b: Array | None, x: Array) -> Array | None:
    return None if b is None else np.expand_dims(b, tuple(range(1, x.ndim - 1)))


def _convolution(is_transposed: bool) -> Reference:
    there, back = (_transposed, _forward) if is_transposed else (_forward, _transposed)

    def convolved(
        x: Array,
        w: Array,
        precision: Precision,
        b: Array | None = None,
        *,
        outputs: Sequence[int],
        steps: Steps,
        groups: int,
    ) -> Bounded:
        bias = _per_channel(b, x)
        y = plus(there(x, w, outputs, steps, groups), bias)
        terms = with_bias(_terms(there, x, w, outputs, steps, groups), bias, y, precision)
        return Bounded.of_terms(y, terms, precision)

    def reference(problem: Problem, x: Array, w: Array, *, steps: Steps) -> Answer:
        """A transform spreads NaN or Inf over all of its image. A weight that is either may multiply the padding."""
        y: Bounded = problem.call(convolved)
        is_fed = ~np.isfinite(x).all(tuple(range(1, x.ndim)), keepdims=True) & _may_transform(w, steps)
        may_break_down = is_fed & np.isfinite(y.value) if is_fed.any() else False
        if is_transposed or np.isfinite(w).all():
            return Answer({"y": y}, may_break_down=may_break_down)
        has_such_a_weight = np.swapaxes(~np.isfinite(w).all(tuple(range(1, w.ndim)), keepdims=True), 0, 1)
        return Answer({"y": y}, has_such_a_weight & np.isfinite(y.value), may_break_down=may_break_down)

    def tangent(
        x: Array,
        w: Array,
        dx: Array,
        dw: Array,
        precision: Precision,
        db: Array | None = None,
        *,
        outputs: Sequence[int],
        steps: Steps,
        groups: int,
    ) -> Bounded:
        part = partial(convolved, outputs=outputs, steps=steps, groups=groups)
        return part(dx, w, precision).stored() + part(x, dw, precision, db).stored()

    def gradient(
        x: Array, w: Array, dy: Array, precision: Precision, *, steps: Steps, groups: int
    ) -> dict[str, Bounded]:
        wide, narrow = (dy, x.conj()) if is_transposed else (x.conj(), dy)
        of_kernel = partial(_of_kernel, like=w, steps=steps, groups=groups)
        arguments = dy, w.conj(), x.shape[2:], steps, groups
        kernel_terms = Terms.of(of_kernel, wide, narrow, n=narrow.size // max(narrow.shape[1], 1))
        return {
            "x": Bounded.of_terms(back(*arguments), _terms(back, *arguments), precision),
            "w": Bounded.of_terms(of_kernel(wide, narrow), kernel_terms, precision),
            "b": Bounded.exact(dy, precision).stored().sum((0, *range(2, dy.ndim)), keepdims=False),
        }

    return Reference(reference, Accumulated(), tangent, gradient, products=True, splits=lambda: [Split(0, {"x": 0})])


REFERENCES = {"conv": _convolution(False), "conv_transpose": _convolution(True)}
