"""The calls of ops on tensors, from arguments that are the same in every framework."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conformance.bindings.seen import Call, Outputs, Seen, need
from conformance.dtypes import INEXACT, rounded

from ..reductions.totals import _ORDERS

Table = dict[str, Callable[..., Call | None]]
RELATIONS = ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")
#: These are judged bit for bit, or have jumps, so a number is given to them as the framework rounds it.
_EXACT, _WITH_JUMPS = ("clip", "compare", "where"), ("remainder", "floor_divide")
#: Python's operators. Those that are arithmetic have a reflected and an in-place form too.
_ARITHMETIC = {"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide", "pow": "power"}
_ARITHMETIC |= {"mod": "remainder", "floordiv": "floor_divide"}


def renamed(words: str) -> dict[str, str]:
    """A framework's names and their ops, from words such as `exp` and `arcsin:asin`."""
    return {word.partition(":")[0]: word.rpartition(":")[2] for word in words.split()}


def within(prefixes: str, table: Table) -> Table:
    """Under each of these modules. A key may be several names of one function. Names that do not exist do no harm."""
    return {
        f"{prefix}.{name}": one for names, one in table.items() for name in names.split() for prefix in prefixes.split()
    }


def each(value: Any, count: int) -> tuple[int, ...]:
    """A number for each of so many axes."""
    numbers = tuple(value) if isinstance(value, tuple) else (value,)
    return numbers * count if len(numbers) == 1 else numbers


def alike(value: Any, what: str) -> Any:
    need(len(set(each(value, 1))) == 1, f"a {what} for each axis")
    return each(value, 1)[0]


def flat(x: Seen) -> Seen:
    return x if x.ndim == 1 else x.reshaped([x.size])


def converted(call: Call, dtype: str | None) -> Call:
    """For a function whose `dtype` says what to compute in."""
    x = call.operands["x"]
    if dtype in (None, x.dtype):
        return call
    return replace(call, operands={**call.operands, "x": x.to(dtype)}).case_lacks(f"a cast from {x.dtype}")


@np.errstate(over="ignore")
def elementwise(op: str, params: dict[str, Any] | None = None, **operands: Any) -> Call:
    shape = next((x.shape for x in operands.values() if isinstance(x, Seen)), ())
    values = {name: x for name, x in operands.items() if name != "mask"}
    arrays = sorted((x for x in values.values() if isinstance(x, Seen)), key=lambda x: x.weak)
    inexact = [x.dtype for x in arrays if x.dtype in INEXACT] + [
        "float32" for x in values.values() if isinstance(x, float)
    ]
    if op == "divide":
        inexact.append("float32")
    whole = {name: x for name, x in values.items() if inexact and isinstance(x, Seen) and x.dtype not in INEXACT}
    operands |= {name: x.to(inexact[0]) for name, x in whole.items()}
    if op in (*_EXACT, *_WITH_JUMPS) and arrays and inexact:
        operands |= {
            name: float(rounded(np.asarray(x), inexact[0]).real) for name, x in values.items() if isinstance(x, float)
        }
    call = Call(op, operands, params or {}, dict.fromkeys(operands, shape))
    # A program can change the default dtype, to which the number is then rounded.
    call = call.problem_lacks("integers beside a fraction", op in _WITH_JUMPS and whole and len(arrays) == 1)
    return call.case_lacks("integers that become floats", any(not x.weak for x in whole.values()))


def unary(op: str) -> Callable[..., Call]:
    return lambda x: elementwise(op, x=x)


def binary(op: str) -> Callable[..., Call]:
    if op in RELATIONS:
        return lambda a, b: elementwise("compare", {"relation": op}, a=a, b=b)
    return lambda a, b: elementwise(op, a=a, b=b)


def reflected(function: Callable[..., Call]) -> Callable[..., Call]:
    return lambda a, b: function(b, a)


def operators(matmul: Callable[..., Call]) -> Table:
    forward = {**{name: binary(op) for name, op in _ARITHMETIC.items()}, "matmul": matmul}
    return {
        **{f"__{name}__ __i{name}__": function for name, function in forward.items()},
        **{f"__r{name}__": reflected(function) for name, function in forward.items()},
        "__neg__": unary("negative"),
        "__abs__": unary("abs"),
    }


def cast(x: Seen, to: str) -> Call | None:
    x = replace(x, needs_gradient=x.needs_gradient and to in INEXACT)
    return None if to == x.dtype else Call("cast", {"x": x}, {"to": to})


def clip(x: Seen, low: Any, high: Any) -> Call:
    if low is None or high is None:
        bound = high if low is None else low
        if isinstance(bound, Seen):
            return binary("minimum" if low is None else "maximum")(x, bound)
        need("float" in x.dtype, "one bound, on integers")
        ends = {"low": -math.inf, "high": bound} if low is None else {"low": bound, "high": math.inf}
        return elementwise("clip", None, x=x, **ends).case_lacks("a missing bound")
    return elementwise("clip", x=x, low=low, high=high)


def nonzero(x: Seen) -> Call:
    """The result is a row for each element, or an array for each axis."""

    def as_rows(*found: Seen) -> Outputs:
        return found if found[0].ndim == 2 else [Seen.of(np.stack([one.array for one in found], -1))]

    return Call("nonzero", {"x": x}).giving(as_rows)


def where(mask: Seen, x: Any = None, other: Any = None) -> Call:
    if x is None and other is None:
        return nonzero(mask)
    need(isinstance(x, Seen) or isinstance(other, Seen), "two numbers to choose from")
    return elementwise("where", x=x, other=other, mask=mask)


@np.errstate(over="ignore")
def masked_fill(x: Seen, mask: Seen, value: Any) -> Call:
    """The value is converted to the dtype of x."""
    if isinstance(value, Seen):
        need(value.dtype == x.dtype, "a value of another dtype")
    elif x.dtype in INEXACT:
        value = float(rounded(np.asarray(float(value)), x.dtype).real)
    else:
        value = np.asarray(value).astype(x.dtype).item()
    return Call("masked_fill", {"x": x, "mask": mask, "other": value}, usual={"mask": x.shape, "other": ()})


def along(op: str, x: Seen, axis: int | None, **params: Any) -> Call:
    """With no axis, along the flattened array."""
    if axis is None:
        return Call(op, {"x": flat(x)}, {"axis": 0, **params}).giving_each(flat)
    need(x.ndim, "no axis to work along")
    return Call(op, {"x": x}, {"axis": axis, **params})


def argmax(x: Seen, axis: int | None, keepdims: object) -> Call:
    call = along("argmax", x, axis, keepdims=bool(keepdims))
    return call.with_options(keepdims=True) if axis is None else call


def one_of_each_line(op: str, x: Seen, axis: int | None, keepdims: object, **params: Any) -> Call:
    """The op keeps the axis."""
    call = along(op, x, axis, **params)
    if axis is None or keepdims:
        return call
    return call.giving_each(lambda y: y.mapped(lambda values: np.expand_dims(values, axis)))


def sort(x: Seen, axis: int | None, descending: bool, stable: object, gives: str) -> Call:
    """`gives` is `values`, `indices` or `both`."""
    call = along("sort", x, axis, descending=descending, stable=bool(stable))
    return call if gives == "both" else call.giving(lambda y: [y, None] if gives == "values" else [None, y])


def at_its_places(values: Seen, indices: Seen | None, x: Seen, axis: int) -> Seen:
    """With NaN for each value that x does not have at its index."""
    if indices is None:
        return values
    places = indices.array if indices.ndim == x.ndim else np.expand_dims(indices.array, axis)
    is_inside = (places >= 0) & (places < x.shape[axis])
    there = np.take_along_axis(x.array, np.where(is_inside, places, 0), axis).reshape(values.shape)
    agrees = is_inside.reshape(values.shape) & ((there == values.array) | (there != there))
    return values if agrees.all() else values.mapped(lambda y: np.where(agrees, y, np.nan))


def with_indices(call: Call, x: Seen, axis: int) -> Call:
    """For a function that also says where its values lie, which the op does not."""
    return call.giving(lambda values, indices=None: [at_its_places(values, indices, x, axis)])


def unique(x: Seen, inverse: object, counts: object, listed: str = "sorted") -> Call:
    def by_flags(values: Seen, *more: Seen) -> Outputs:
        rest = iter(more)
        return [values, flat(next(rest)) if inverse else None, next(rest) if counts else None]

    return Call("unique", {"x": flat(x)}, {"listed": listed}).giving(by_flags)


def reduction(op: str, x: Seen, axes: Any, keepdims: bool, **params: Any) -> Call:
    need(x.ndim, "no axis to reduce")
    axes = tuple(range(x.ndim)) if axes in (None, ()) else axes
    return Call(op, {"x": x}, {"axis": axes, "keepdims": bool(keepdims), **params})


def vector_norm(x: Seen, order: float, axes: Any, keepdims: bool) -> Call:
    names = [name for name, number in _ORDERS.items() if number == order]
    call = reduction("vector_norm", x, axes, keepdims, norm_order=names[0] if names else "two")
    return call.with_options(setting=order + 0).without_case(f"the order {order}", not names)


def spread(op: str, x: Seen, axes: Any, keepdims: bool, correction: float) -> Call:
    call = reduction(op, x, axes, keepdims, correction=int(correction)).with_options(setting=correction)
    return call.case_lacks("a correction that is no whole number", correction % 1)


def _within(index: Seen, least: int, length: int) -> dict[str, Any]:
    need(((index.array >= least) & (index.array < length)).all(), "an index that is out of range")
    return {}


def _resized(x: Seen, axis: int, length: int) -> tuple[int, ...]:
    return tuple(length if at == axis % x.ndim else size for at, size in enumerate(x.shape))


def take(x: Seen, index: Seen, axis: int | None, reach: str = "inside") -> Call:
    operands = {"x": flat(x) if axis is None else x, "index": index}
    call = Call("take", operands, {"axis": axis or 0, "count": index.size, "reach": reach}, {"index": (index.size,)})
    length = operands["x"].shape[axis or 0]
    return call if reach in ("wrap", "clip") else call.with_data(lambda: _within(index, -length, length))


def gather(x: Seen, index: Seen, axis: int) -> Call:
    need(index.shape == _resized(x, axis, index.shape[axis]), "indices for a part of the array")
    call = Call("gather", {"x": x, "index": index}, {"axis": axis, "count": index.shape[axis]})
    return call.with_data(lambda: _within(index, -x.shape[axis], x.shape[axis]))


def embedding(x: Seen, index: Seen, padded: bool = False) -> Call:
    return Call(
        "embedding", {"x": x, "index": index}, {"count": index.size, "padded": padded}, {"index": (index.size,)}
    ).with_data(lambda: _within(index, 0, x.shape[0]))


def scatter(op: str, x: Seen, axis: int, index: Seen, source: Seen, per: str, **params: Any) -> Call:
    need(isinstance(source, Seen), "a number as the source")
    count = source.shape[axis]
    whole = _resized(x, axis, count)
    need((source.shape, index.shape) == (whole, whole if per == "elements" else (count,)), "a part of the array")

    def has_one_answer() -> dict[str, Any]:
        ranked = np.sort(index.array % x.shape[axis], axis if per == "elements" else 0)
        repeats = np.diff(ranked, axis=axis if per == "elements" else 0) == 0
        need(op != "scatter" or not repeats.any(), "an element that is written twice")
        return _within(index, -x.shape[axis], x.shape[axis])

    call = Call(op, {"x": x, "index": index, "source": source}, {"axis": axis, "count": count, "per": per, **params})
    return call.with_data(has_one_answer)


def _arrays_in(index: Any) -> dict[int, Any]:
    """What stands between the brackets, by axis, without the slices that take everything."""
    parts = index if isinstance(index, tuple) else (index,)
    chosen = ((at, one) for at, one in enumerate(parts) if one != slice(None) and one is not ...)
    return {at - len(parts) if ... in parts[:at] else at: one for at, one in chosen}


def by_several(x: Seen, arrays: Mapping[int, Any]) -> Call:
    """x with an array of indices for each of two or three axes, in their order."""
    need(all(isinstance(one, Seen) for one in arrays.values()), "a number, a slice or a list among several indices")
    need(all(one.ndim and "int" in one.dtype for one in arrays.values()), "a mask or a number among several indices")
    need(all(one.dtype != "uint8" for one in arrays.values()), "bytes as indices, which torch takes for a mask")
    need(len(arrays) <= 3, "more than three arrays of indices")
    axes, named = (
        [axis % x.ndim for axis in arrays],
        dict(zip(("first", "second", "third"), arrays.values(), strict=False)),
    )
    count = math.prod(np.broadcast_shapes(*(one.shape for one in named.values())))
    steps = tuple(after - before for before, after in itertools.pairwise(axes))

    def are_inside() -> dict[str, Any]:
        for axis, one in arrays.items():
            _within(one, -x.shape[axis], x.shape[axis])
        return {}

    params = {"axis": axes[0], "step": steps, "arrays": len(named), "count": count}
    return Call("index", {"x": x, **named}, params, dict.fromkeys(named, (count,))).with_data(are_inside)


def indexed(x: Seen, index: Any, reach: str = "inside") -> Call:
    """x[index]. The recorder passes over indices that make a view."""
    arrays = _arrays_in(index)
    if len(arrays) > 1:
        need(... not in index[1:-1] or len(index) <= x.ndim, "an ellipsis that stands for no axis")
        return by_several(x, arrays)
    ((axis, one),) = arrays.items()
    need(isinstance(one, Seen), "a list of indices")
    if one.dtype != "bool":
        return take(x, one, axis, reach)
    need(one.shape == x.shape, "a mask for some of the axes")
    return Call("masked_select", {"x": x, "mask": one})


def updated(op: str, x: Seen, index: Any, source: Seen, **params: Any) -> Call:
    """x[index] gets the source. Of an index for each axis, the largest is taken to be the one that scatters."""
    arrays = _arrays_in(index)
    need(len(arrays) in (1, x.ndim) and all(isinstance(one, Seen) for one in arrays.values()), "no array as the index")
    axis = max(arrays, key=lambda at: (arrays[at].size, arrays[at].ndim))
    need(arrays[axis].dtype != "bool", "a mask")
    call = scatter(op, x, axis, arrays[axis], source, "slices" if len(arrays) == 1 else "elements", **params)
    return call.problem_lacks("an index for each axis", len(arrays) > 1)


def concatenate(arrays: Sequence[Seen], axis: int) -> Call | None:
    """One array is only copied. So it is beside the empty line with which a torch cache begins."""
    arrays = [x for x in arrays if x.shape != (0,)]
    if len(arrays) < 2:
        return None
    x, other, *more = arrays
    others = sum(one.shape[axis] for one in (other, *more))
    other = other.reshaped(_resized(x, axis, others)) if more else other
    call = Call("concatenate", {"x": x, "other": other}, {"axis": axis, "others": others})
    call = call.with_data(lambda: {"other": Seen.of(np.concatenate([y.array for y in arrays[1:]], axis), other.dtype)})
    call = call.problem_lacks("arrays of several dtypes", any(one.dtype != other.dtype for one in more))
    return call.case_lacks("more than two arrays", more)


def stack(arrays: Sequence[Seen], axis: int) -> Call | None:
    """One array is only copied. More than two are judged as their concatenation along the new axis."""
    if len(arrays) < 2:
        return None
    x, other, *more = arrays
    call, new = Call("stack", {"x": x, "other": other}, {"axis": axis}), axis % (x.ndim + 1)
    if not more:
        return call
    joined = concatenate([one.reshaped([*one.shape[:new], 1, *one.shape[new:]]) for one in arrays], new)
    assert joined
    return call.case_lacks("more than two arrays").judged_as(joined)


def slice_scatter(x: Seen, other: Seen, axis: int, start: Any) -> Call:
    need(isinstance(start, int), "a start that is an array")
    # A start that has lost its digits may lie outside.
    start = min(max(start + x.shape[axis] * (start < 0), 0), x.shape[axis] - other.shape[axis])
    params = {"axis": axis, "start": start, "others": other.shape[axis]}
    return Call("slice_scatter", {"x": x, "other": other}, params)


def roll(x: Seen, shifts: Any, axes: Any) -> Call:
    if axes in (None, ()):
        return roll(flat(x), shifts, 0).giving_each(flat)
    by_axis: dict[int, int] = {}
    for axis, shift in zip(each(axes, 1), each(shifts, len(each(axes, 1))), strict=True):
        by_axis[axis % x.ndim] = by_axis.get(axis % x.ndim, 0) + shift
    first = min(by_axis)
    return Call("roll", {"x": x}, {"axis": first, "shift": tuple(by_axis.get(at, 0) for at in range(first, x.ndim))})


def arange(start: Any, stop: Any, step: Any, dtype: str | None, defaults: tuple[str, str]) -> Call:
    """`defaults` are the dtypes for integers and for floats."""
    start, stop, step = (0, start, step or 1) if stop is None else (start, stop, step or 1)
    usual = defaults[float in map(type, (start, stop, step))]
    count = max(math.ceil((stop - start) / step), 0)
    return Call(
        "arange",
        {},
        {"shape": (count,), "dtype": dtype or usual, "start": start, "step": step},
        has_default_dtype=not dtype,
    )


def linspace(start: float, stop: float, count: int, dtype: str | None, usual: str) -> Call:
    return Call(
        "linspace",
        {},
        {"shape": (count,), "dtype": dtype or usual, "start": start + 0, "stop": stop + 0},
        has_default_dtype=not dtype,
    )


def searchsorted(x: Seen, wanted: Seen, side: str) -> Call:
    params = {"count": wanted.size, "side": side}
    return Call("searchsorted", {"x": x, "wanted": wanted}, params, {"wanted": (wanted.size,)}).problem_lacks(
        "several lines", x.ndim > 1
    )


def bincount(index: Seen, weights: Seen | None, least: int | None) -> Call:
    """With no least length, the number of bins depends on the data."""
    params = {"dtype": (weights or index).dtype, **({"bins": least} if least else {})}
    return Call("bincount", {"index": index, "weights": weights}, params)


def fft(x: Seen, n: int | None, axis: int, scaling: str | None) -> Call:
    call = along("fft", x, axis).with_options(n=n, scaling=scaling or "backward")
    return call.case_lacks("a length of its own", n not in (None, x.shape[axis])).case_lacks(
        "a scaling", scaling not in (None, "backward")
    )


def ifft(x: Seen, n: int | None, axis: int, scaling: str | None) -> Call:
    return along("ifft", x, axis, points=0 if n in (None, x.shape[axis]) else n, scaling=scaling or "backward")


def real_fft(op: str, x: Seen, n: int | None, axis: int, scaling: str | None) -> Call:
    usual = x.shape[axis] if op == "rfft" else 2 * x.shape[axis] - 2
    return along(op, x, axis, points=0 if n in (None, usual) else n, scaling=scaling or "backward")


def fftn(x: Seen, sizes: Any, axes: Any, scaling: str | None) -> Call:
    rank = len(axes or sizes or x.shape)
    need(not axes or {axis % x.ndim for axis in axes} == set(range(x.ndim)[-rank:]), "axes other than the last")
    call = Call("fftn", {"x": x}, {"rank": rank, "scaling": scaling or "backward"})
    return call.but_for("lengths of its own", sizes not in (None, x.shape[-rank:]))


def frames(op: str, x: Seen, frame: int, hop: int) -> Call:
    """Any leading axes become one."""
    core = x.shape[-1:] if op == "stft" else x.shape[-2:]
    if x.ndim != len(core) + 1:
        x = x.reshaped([x.size // math.prod(core), *core])
    need(op == "stft" or frame == 2 * core[0] - 2, "an odd frame, or both halves of the spectrum")
    return Call(op, {"x": x}, {"hop": hop, **({"frame": frame} if op == "stft" else {})})
