"""The calls of ops on matrices, from arguments that are the same in every framework."""

import math
import string
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from conformance.bindings.seen import Call, NotCovered, Seen, Sparse, need
from conformance.dtypes import epsilon

from ..linalg.norm import ORDERS
from ..nn.products import _EQUATIONS
from ._ops import vector_norm

TRANS = {0: "no", 1: "transpose", 2: "adjoint", "N": "no", "T": "transpose", "C": "adjoint"}


def matrix(op: str, a: Seen, **params: Any) -> Call:
    return Call(op, {"a": a}, params)


def plain(op: str) -> Callable[..., Call]:
    return lambda a: matrix(op, a)


def triangle(lower: object) -> str:
    return "lower" if lower in (True, "L", "l") else "upper"


def cutoff(tolerance: Any) -> str:
    """A case's own cutoff suits its matrix, so any that the caller gives stands for that one."""
    return "default" if tolerance is None else "tenth" if tolerance == 0.1 else "gap"


def with_cutoff(call: Call, name: str, given: Any, default: float | None = None) -> Call:
    """`name` is the reference's option. A `default` of None is the reference's too."""
    call = call.problem_lacks(
        "a cutoff that is an array, or negative", not isinstance(given, int | float | None) or (given or 0) < 0
    )
    return call.with_options(**{name: default if given is None else given})


def pinv(a: Seen, given: Any, default: float | None = None) -> Call:
    return with_cutoff(matrix("pinv", a, cutoff=cutoff(given)), "rcond", given, default)


def wide_cutoff(a: Seen) -> float:
    """The default of JAX's and TensorFlow's pseudoinverse."""
    return 10 * max(a.shape[-2:]) * epsilon(a.dtype)


def lstsq(call: Call, given: Any) -> Call:
    """For a `system`. Only the solution is judged, and not the residuals, rank and singular values that follow it."""
    call = replace(call, params={**call.params, "cutoff": cutoff(given)})
    return first(with_cutoff(call, "rcond", given))


def first(call: Call, count: int = 1) -> Call:
    """For a function that gives more than the op, such as a status."""
    return call.giving(lambda *results: results[:count])


def rank(a: Seen, absolute: Any, relative: Any = None) -> Call:
    if relative is None:
        return with_cutoff(matrix("matrix_rank", a, cutoff="default" if absolute is None else "gap"), "tol", absolute)
    call = with_cutoff(matrix("matrix_rank", a, cutoff=cutoff(relative), relative=True), "tol", relative)
    return call.but_for("both tolerances", absolute)


def lu_solve(call: Call, pivots: Callable[[], Any]) -> Call:
    """For a `system`. `pivots` gives LAPACK's row swaps, counted from 0."""
    return call.with_data(lambda: {"pivots": Seen.of(pivots(), "int32")})


def system(op: str, a: Seen, b: Seen, **params: Any) -> Call:
    if (a.ndim, b.ndim) == (2, 1):
        return Call(op, {"a": a, "b": b}, {"vector": True, **params})
    rhs = b.shape[-1] if b.ndim > 1 else 1
    usual = (*a.shape[:-2], a.shape[-1 if op == "matmul" else -2], rhs)
    return Call(op, {"a": a, "b": b}, {"rhs": rhs, **params}, {"b": usual})


def sparse(op: str, a: Sparse, b: Seen, **params: Any) -> Call:
    rows = math.prod(a.shape[:-1]) if "coo" in a.stored else a.shape[-2]
    params |= {"shape": a.shape, "dtype": a.dtype, "per_row": float(f"{a.entries / rows:.3g}")}
    if b.ndim == 1:
        return Call(op, {"b": b.reshaped([b.size, 1])}, {"rhs": 1, **params}).but_for("a vector")
    return Call(op, {"b": b}, {"rhs": b.shape[-1], **params})


def matmul(a: Any, b: Seen) -> Call:
    if isinstance(a, Sparse):
        need(a.stored.endswith(("csr", "coo")), f"the format {a.stored}")
        return sparse("sparse_matmul", a, b, stored=a.stored[-3:])
    return system("matmul", a.lifted(2), b).judged_as(Call("matmul", {"a": a, "b": b}))


def contraction(a: Seen, b: Seen, summed: Sequence[int], batch: Sequence[int]) -> Call:
    """The matrix product that it comes to. `summed` and `batch` are axes of a."""
    k = math.prod(a.shape[at] for at in summed)
    lead = (math.prod(a.shape[at] for at in batch),) if batch else ()
    m, n = (x.size // (k * math.prod(lead)) for x in (a, b))
    return matmul(a.reshaped([*lead, m, k]), b.reshaped([*lead, k, n])).case_lacks("the order of its axes")


def dot_general(a: Seen, b: Seen, summed: Sequence[Sequence[int]], batch: Sequence[Sequence[int]]) -> Call:
    """`summed` and `batch` have the axes of a, and those of b. The result has the batch, then a's axes, then b's."""
    of_a, of_b = list(string.ascii_lowercase[: a.ndim]), list(string.ascii_uppercase[: b.ndim])
    for one, other in (*zip(*summed, strict=True), *zip(*batch, strict=True)):
        of_b[other] = of_a[one]
    result = [*(of_a[at] for at in batch[0]), *(x for x in of_a if x not in of_b), *(x for x in of_b if x not in of_a)]
    subscripts = f"{''.join(of_a)},{''.join(of_b)}->{''.join(result)}"
    return contraction(a, b, summed[0], batch[0]).judged_as(_any_einsum(subscripts, [a, b]))


def _any_einsum(subscripts: str, operands: Sequence[Seen]) -> Call:
    named = dict(zip(("x", "w", "v", "t"), operands, strict=False))
    return Call("einsum", named).with_options(subscripts=subscripts).but_for("over four operands", len(operands) > 4)


def einsum(equation: str, *operands: Any) -> Call:
    operands = operands[0] if isinstance(operands[0], tuple) else operands
    exactly = _any_einsum(equation, operands)
    if len(operands) != 2:
        return exactly.without_case("other than two operands")
    x, w = operands
    given, arrow, output = equation.replace(" ", "").partition("->")
    first, second = given.split(",")
    if not arrow:
        output = "..." * ("..." in given) + "".join(
            sorted(one for one in given if one.isalpha() and given.count(one) == 1)
        )
    letters = dict(zip(dict.fromkeys(first + second), "bijk", strict=False))
    spelt = "".join(letters.get(letter, letter) for letter in f"{first},{second}->{output}")
    for name in (name for name, known in _EQUATIONS.items() if known == spelt):
        columns = {"columns": w.shape[spelt[4:].index("k")]} if "k" in spelt else {}
        return Call("einsum", {"x": x, "w": w}, {"equation": name, **columns}).judged_as(exactly)
    axes = list(first.replace("...", "." * (x.ndim - len(first) + 3)))
    shared = [at for at, letter in enumerate(axes) if letter in second]
    summed = [at for at in shared if axes[at] not in output]
    try:
        need(summed, "an equation that is no matrix product")
        return contraction(x, w, summed, [at for at in shared if at not in summed]).judged_as(exactly)
    except (NotCovered, ZeroDivisionError):
        return exactly.without_case("an equation that is no matrix product")


def matrix_norm(a: Seen, order: Any, axes: Sequence[int], keepdims: object) -> Call:
    last = [axis % a.ndim for axis in axes]
    name = next((name for name, known in ORDERS.items() if known == order), "")
    need(name, f"the order {order}")
    call = matrix("norm", a.permuted([*(at for at in range(a.ndim) if at not in last), *last]), order=name)
    return call.giving_each(lambda y: y.mapped(lambda values: values.squeeze(tuple(last)))) if keepdims else call


def norm(x: Seen, order: Any, axes: Any, keepdims: bool) -> Call:
    """As `numpy.linalg.norm` chooses between a vector's and a matrix's."""
    if (isinstance(axes, tuple) and len(axes) == 2) or (axes is None and order is not None and x.ndim == 2):
        return matrix_norm(x, "fro" if order is None else order, axes or (0, 1), keepdims)
    return vector_norm(x, 2 if order is None else order, axes, keepdims)


def svd(a: Seen, full: bool, vectors: bool = True) -> Call:
    return matrix("svd", a, mode="full" if full else "reduced") if vectors else matrix("svdvals", a)
