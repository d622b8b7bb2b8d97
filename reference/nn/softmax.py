"""`scipy.special.softmax`."""

import numpy as np
from scipy.special import softmax

from conformance import Accumulated, Answer, Array, Terms
from conformance.checks import numerics as nm


def reference(x: Array, *, axis: int) -> Array:
    return np.asarray(softmax(x, axis)) if x.size else x


def terms(x: Array, want: Answer, *, axis: int) -> Terms:
    """An element shares the relative error of the sum below it, and an exponent's rounding grows with its size."""
    exponent = np.nan_to_num(x.max(axis, keepdims=True, initial=-np.inf) - x, posinf=0)
    return Terms(want.y * nm.root(x.shape[axis]) / 2, want.y, want.y * exponent)


def gain(x: Array, *, axis: int) -> float:
    return float(np.nanmax(reference(x, axis=axis), initial=0))


def tangent(x: Array, dx: Array, *, axis: int) -> Array:
    y = reference(x, axis=axis)
    return np.asarray(y * (dx - (dx * y).sum(axis, keepdims=True)))


def gradient(x: Array, dy: Array, *, axis: int) -> Array:
    return tangent(x, dy, axis=axis)


MODEL = Accumulated(terms)
