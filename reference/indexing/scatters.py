"""`numpy.ufunc.at`, on the places in x that the source's elements are sent to."""

from functools import partial

import numpy as np

from conformance import Accumulated, Answer, Array, Bounded, Exact, Precision, Reference, Terms

from .._gather import numbered, scattered

_UFUNCS = {"sum": np.add, "mean": np.add, "prod": np.multiply, "max": np.maximum, "min": np.minimum}


def _places(x: Array, index: Array, axis: int, per: str) -> Array:
    return numbered(x).take(index, axis) if per == "slices" else np.take_along_axis(numbered(x), index, axis)


def _written(x: Array, index: Array, source: Array, *, axis: int, per: str) -> Array:
    y = x.copy()
    y.flat[_places(x, index, axis, per).ravel()] = source.ravel()
    return y


def _written_tangent(dx: Array, index: Array, dsource: Array, *, axis: int, per: str) -> Array:
    return _written(dx, index, dsource, axis=axis, per=per)


def _written_gradient(index: Array, source: Array, dy: Array, *, axis: int, per: str) -> dict[str, Array]:
    return {
        "x": _written(dy, index, np.zeros(source.shape), axis=axis, per=per),
        "source": dy.ravel()[_places(dy, index, axis, per)],
    }


def _members(x: Array, index: Array, source: Array, axis: int, per: str, own: bool) -> tuple[Array, Array, Array]:
    """The elements of x and then of the source: their values, their places, and whether each takes part."""
    sent = _places(x, index, axis, per).ravel()
    stays = own | (np.bincount(sent, minlength=x.size) == 0)
    return np.append(x, source), np.append(np.arange(x.size), sent), np.append(stays, np.ones(sent.size, bool))


def _combined(
    x: Array, index: Array, source: Array, *, axis: int, per: str, combine: str = "sum", own: bool = True
) -> Array:
    values, places, counts = _members(x, index, source, axis, per, own)
    values, places = values[counts], places[counts]
    order = places.argsort(kind="stable")
    wide = np.result_type(x, np.longdouble) if x.dtype.kind in "fc" else x.dtype
    y = _UFUNCS[combine].reduceat(values[order], np.searchsorted(places[order], np.arange(x.size)), dtype=wide)
    return np.asarray(y / np.bincount(places) if combine == "mean" else y, x.dtype).reshape(x.shape)


def _slopes(x: Array, index: Array, source: Array, axis: int, per: str, combine: str, own: bool) -> tuple[Array, Array]:
    """Of each result in each of its members, and the members' places. Ties share a maximum's evenly."""
    values, places, counts = _members(x, index, source, axis, per, own)
    combined = partial(_combined, index=index, axis=axis, per=per, combine=combine, own=own)
    if combine == "prod":  # The product of the other members, which a division by 0 cannot give.
        is_zero = counts & (values == 0)
        other_zeros = np.bincount(places, is_zero)[places] - is_zero
        of_the_rest = combined(x + (x == 0), source=source + (source == 0)).ravel()[places]
        return np.where(counts & (other_zeros == 0), of_the_rest / (values + is_zero), 0), places
    y = combined(x, source=source).ravel()[places]
    shares = 1.0 * counts * ((values == y) if combine in ("max", "min") else 1)
    return shares if combine == "sum" else shares / np.bincount(places, shares)[places], places


def _terms(
    x: Array, index: Array, source: Array, want: Answer, *, axis: int, per: str, combine: str = "sum", own: bool = True
) -> Terms:
    slopes, places = _slopes(x, index, source, axis, per, combine, own)
    if combine not in ("sum", "mean"):
        return Terms(0, 0, abs(want.y) * np.sqrt(np.bincount(places)).reshape(x.shape) * (combine == "prod"))
    return _sum_terms(np.where(slopes == 0, 0, slopes * np.append(x, source)), places, x)


def _sum_terms(terms: Array, places: Array, like: Array) -> Terms:
    return Terms.of(lambda part: scattered(part, places, like), terms, n=np.bincount(places).reshape(like.shape))


def _rounded(slopes: Array, places: Array, precision: Precision, combine: str) -> Bounded:
    """The slope of a product is as accurate as the stored product. A loser's 0 may be one less the winners' shares."""
    factors = np.bincount(places)[places] if combine == "prod" else 0
    return Bounded.of_terms(
        slopes,
        Terms(0, np.ones(slopes.shape) if combine in ("max", "min") else abs(slopes), abs(slopes) * factors**0.5),
        precision,
    )


def _tangent(
    x: Array,
    index: Array,
    source: Array,
    dx: Array,
    dsource: Array,
    precision: Precision,
    *,
    axis: int,
    per: str,
    combine: str = "sum",
    own: bool = True,
) -> Bounded:
    slopes, places = _slopes(x, index, source, axis, per, combine, own)
    terms = _rounded(slopes, places, precision, combine) * np.append(dx, dsource)
    return terms.summed(lambda part: scattered(part, places, x), np.bincount(places).reshape(x.shape))


def _gradient(
    x: Array,
    index: Array,
    source: Array,
    dy: Array,
    precision: Precision,
    *,
    axis: int,
    per: str,
    combine: str = "sum",
    own: bool = True,
) -> dict[str, Bounded]:
    slopes, places = _slopes(x, index, source, axis, per, combine, own)
    both = _rounded(slopes, places, precision, combine) * dy.ravel()[places]
    return {
        "x": both.moved(lambda part: part[: x.size].reshape(x.shape)),
        "source": both.moved(lambda part: part[x.size :].reshape(source.shape)),
    }


_COMBINED = Reference(_combined, Accumulated(_terms), _tangent, _gradient)
REFERENCES = {
    "scatter": Reference(_written, Exact(), _written_tangent, _written_gradient),
    "scatter_add": _COMBINED,
    "scatter_reduce": _COMBINED,
}
