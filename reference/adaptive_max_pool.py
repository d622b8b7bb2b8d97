"""The largest value in each adaptive window. The gradient goes to where it came from."""

from ._separable import Maximum, adaptive_windows, exact

_OP = Maximum(adaptive_windows)
reference, gradient, checks = _OP.reference, _OP.gradient, exact
