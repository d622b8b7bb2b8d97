"""How the roundings of a long product add up."""

import numpy as np

from conformance import Array


def drift(x: Array, u: float) -> Array:
    """What each factor adds to the √n of independent roundings.

    Factors within √u of ±1 have products that lie halfway between two floats but for a last term, whose sign always
    sends them down. Multiplied in pairs, in IEEE arithmetic, each such factor loses up to u / 6.
    """
    away = abs(abs(x) - 1)
    return np.asarray(((away > 0) & (away < u**0.5)) / 64)
