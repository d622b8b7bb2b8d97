"""An op that is linear in x and in w, with a bias added."""

import numpy as np

from conformance import Array, Precision, Terms


def with_bias(terms: Terms, b: Array | None, y: Array, precision: Precision) -> Terms:
    """A bias may be added to sums that are already stored. It is then rounded to their spacing, alike for them all.

    Biases that round to the same multiple of that spacing count as one.
    """
    if b is None:
        return terms
    sizes = abs(y[np.isfinite(y)])
    groups = np.unique(np.round(b / (precision.eps * sizes.mean()))).size if sizes.any() else terms.groups
    one_norm, two_norm = np.add(terms.one_norm, abs(b)), np.hypot(terms.two_norm, abs(b))
    return terms._replace(one_norm=one_norm, two_norm=two_norm, groups=groups)


def plus(y: Array, b: Array | None) -> Array:
    return y if b is None else y + b
