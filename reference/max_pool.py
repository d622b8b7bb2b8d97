"""The largest value in each strided window. The gradient goes to where it came from."""

from ._separable import Maximum, exact, strided_windows

_OP = Maximum(strided_windows)
reference, gradient, checks = _OP.reference, _OP.gradient, exact
