"""The five error models, on plain arrays. A healthy kernel works in the accumulation dtype and rounds once."""

import numpy as np
import pytest

from conformance import Accumulated, Check, Exact, Precision, Reference, Residual, Rounded, Selected, Terms
from conformance.checks import numerics as nm
from conformance.checks.expectation import expect_values
from conformance.checks.problem import Problem
from conformance.dtypes import HALVES, INTEGERS, REALS, rounded, widen
from conformance.inputs.tensors import tensor
from tests.oracle.bench import CATALOG, excess, jobs_of

RESIDUAL = Check("residual", "‖AX − B‖ / (√n ‖A‖ ‖X‖ u)", 30)


def ratios(a, b, got, precision):
    yield RESIDUAL(nm.ratio(nm.norm(a @ got.y - b), nm.norm(a), nm.norm(got.y), nm.root(a.shape[-1]) * precision.u))


def sort(x):
    return {"values": np.sort(x), "indices": np.argsort(x, kind="stable")}


FLIP = Reference(lambda x: x[..., ::-1], Exact())
EXP = Reference(lambda x: np.exp(x), Rounded(lambda x: x * np.exp(x)))
SUM = Reference(lambda x: x.sum(-1), Accumulated(lambda x: Terms.of(lambda x: x.sum(-1), x)))
PRODUCT = Reference(lambda x, w: x @ w, Accumulated(lambda x, w: Terms.of(np.matmul, x, w)))
SORT = Reference(sort, Selected(lambda x: (x, -1), promised="stable"))
SOLVE = Reference(lambda a, b: np.linalg.solve(a, b), Residual(ratios, [RESIDUAL]), matrices=True)


def problem_of(reference, dtype, params=None, **operands):
    """`dtype` is that of every operand, or one for each."""
    dtypes = dtype if isinstance(dtype, dict) else dict.fromkeys(operands, dtype)
    stored = {name: rounded(np.asarray(x), dtypes[name]) for name, x in operands.items()}
    return Problem(reference, stored, dtypes, Precision.of(dtypes.values()), params or {})


def drawn(kind, *shape, dtype="float64"):
    return tensor(np.random.default_rng(shape), kind, shape, dtype)


def healthy(problem):
    narrow = (operand.astype(problem.precision.accumulation) for operand in problem.operands.values())
    found = problem.reference.reference(*narrow)
    return list(found.values()) if isinstance(found, dict) else [found]


def score(problem, *outputs):
    """The worst check over its limit, once the outputs are stored in their dtypes."""
    expectation = expect_values(problem)
    stored = [rounded(np.asarray(y), dtype) for y, dtype in zip(outputs, expectation.dtypes.values(), strict=True)]
    return excess(expectation.measure(stored))


EXAMPLES = {
    "exact": (FLIP, {"x": drawn("normal", 9, 33)}),
    "rounded": (EXP, {"x": drawn("normal", 257)}),
    "accumulated-sum": (SUM, {"x": drawn("positive", 9, 4097)}),
    "accumulated-product": (PRODUCT, {"x": drawn("positive", 9, 257), "w": drawn("positive", 257, 7)}),
    "selected": (SORT, {"x": drawn("normal", 9, 33)}),
    "residual": (SOLVE, {"a": drawn("normal", 9, 4, 4) + 8 * np.eye(4), "b": drawn("normal", 9, 4, 2)}),
}
#: No framework factorizes in half precision.
EACH = [(name, dtype) for name in EXAMPLES for dtype in REALS if name != "residual" or dtype not in HALVES]


@pytest.fixture(params=EACH, ids="-".join)
def problem(request):
    name, dtype = request.param
    return problem_of(EXAMPLES[name][0], dtype, **EXAMPLES[name][1])


def test_a_healthy_kernel_passes_with_room(problem):
    assert score(problem, *healthy(problem)) <= 0.5


@pytest.mark.parametrize("factor", [0, 1.05, 0.95], ids=["zeros", "5% more", "5% less"])
def test_values_that_are_off_fail(problem, factor):
    values, *others = healthy(problem)
    assert score(problem, factor * values, *others) > 1


@pytest.mark.parametrize("last", [0, np.nan, np.inf])
def test_one_bad_element_fails(problem, last):
    values, *others = (output.copy() for output in healthy(problem))
    values.flat[-1] = last
    assert score(problem, values, *others) > 1


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("length", [7, 257, 4097])
def test_a_dropped_last_term_is_caught_in_a_sum_of_any_length(dtype, length):
    x, w = drawn("sparse", 33, length), np.ones((length, 3))
    for problem, short in [
        (problem_of(SUM, dtype, x=x), x[:, :-1].sum(-1)),
        (problem_of(PRODUCT, dtype, x=x, w=w), x[:, :-1] @ w[:-1]),
    ]:
        assert score(problem, *healthy(problem)) == 0
        assert score(problem, short) > 1


@pytest.mark.parametrize("dtype", HALVES)
def test_a_sum_that_is_kept_in_half_precision_fails(dtype):
    problem, total = problem_of(SUM, dtype, x=drawn("positive", 9, 4097)), np.zeros(9)
    for column in problem.wide["x"].T:
        total = rounded(total + column, dtype)
    assert score(problem, total) > 1


def test_adding_one_by_one_in_single_precision_passes():
    problem = problem_of(SUM, "float32", x=drawn("positive", 9, 4097))
    assert score(problem, np.cumsum(problem.operands["x"], -1)[:, -1]) <= 0.5


def test_conditioning_gives_room_only_where_it_is_stated():
    def one_rounding_off(model):
        problem = problem_of(Reference(lambda x: np.exp(x), model), "float32", x=np.linspace(60, 80, 9))
        return score(problem, np.exp(problem.wide["x"] * (1 + problem.precision.u)))

    assert one_rounding_off(EXP.model) <= 0.5 < 1 < one_rounding_off(Rounded())


def test_only_a_result_that_is_too_large_to_store_may_be_infinite():
    problem = problem_of(EXP, "float16", x=[10.0, 12.0])
    assert score(problem, [np.exp(10), np.inf]) <= 0.5
    assert score(problem, [np.inf, np.inf]) > 1


def test_exact_means_the_same_bits_and_any_nan():
    x = [0.0, np.nan, 1.0]
    strict, lenient = (problem_of(Reference(lambda x: x, Exact(zeros)), "float32", x=x) for zeros in (True, False))
    assert score(strict, [0.0, -np.nan, 1.0]) == score(lenient, [-0.0, np.nan, 1.0]) == 0
    assert score(strict, [-0.0, np.nan, 1.0]) == score(lenient, [0.0, np.nan, 1 + 2.0**-23]) == np.inf


@pytest.mark.parametrize("dtype", [*INTEGERS, "bool"])
@pytest.mark.parametrize("reference", [FLIP, SUM], ids=["exact", "accumulated"])
def test_whole_numbers_are_exact_to_the_last_bit(reference, dtype):
    problem = problem_of(reference, dtype, x=drawn("normal", 3, 33, dtype=dtype))
    right = reference.reference(problem.operands["x"])
    assert (score(problem, right), score(problem, right ^ True)) == (0, np.inf)


@pytest.mark.parametrize(
    ("indices", "stable", "passes"),
    [
        ([1, 3, 0, 2], True, True),
        ([3, 1, 2, 0], False, True),
        ([3, 1, 2, 0], True, False),
        ([1, 1, 0, 2], False, False),
        ([1, 0, 3, 2], False, False),
        ([1, 3, 4, 2], False, False),
        ([1, -1, 0, 2], False, False),
    ],
)
def test_any_choice_among_ties_passes_unless_one_is_promised(indices, stable, passes):
    problem = problem_of(SORT, "bfloat16", {"stable": stable}, x=[2.0, 1.0, 2.0, 1.0])
    assert (score(problem, [1.0, 1.0, 2.0, 2.0], indices) <= 1) is passes


@pytest.mark.parametrize(
    ("dtypes", "storage", "accumulation"),
    [
        (["float16", "int8"], "float16", "float32"),
        (["bfloat16", "bfloat16"], "bfloat16", "float32"),
        (["bfloat16", "float16"], "float32", "float32"),
        (["float32", "float64"], "float64", "float64"),
        (["complex64", "float64"], "complex128", "complex128"),
        (["int64", "bool"], "float32", "float32"),
    ],
)
def test_the_operands_dtypes_decide_the_precision(dtypes, storage, accumulation):
    assert Precision.of(dtypes) == Precision(storage, accumulation)


def test_a_half_precision_operand_does_not_loosen_a_single_precision_result():
    problem = problem_of(PRODUCT, {"x": "float16", "w": "float32"}, **EXAMPLES["accumulated-product"][1])
    (y,) = healthy(problem)
    assert score(problem, y) <= 0.5 < 1 < score(problem, y.astype("float16"))


def test_a_parameter_may_be_named_like_one_of_the_engines_values():
    shift = Reference(lambda x, *, eps, u, precision: x + eps + u + precision, Rounded())
    problem = problem_of(shift, "float32", {"eps": 0.5, "u": 2, "precision": 4}, x=[1.0, 2.0])
    assert score(problem, [7.5, 8.5]) == 0
    assert score(problem, [7.501, 8.5]) > 1


@pytest.mark.parametrize(
    "case",
    [
        "conv/positive/9x5x3x7/float16/filters:2/kernel:2/seed:409",
        "conv/positive/2x64x9x9/bfloat16/filters:64",
        "linear/positive/300x20/float16/columns:1",
    ],
)
def test_a_bias_may_be_added_to_stored_sums(case):
    problem = jobs_of(CATALOG.case(case))[0].problem
    (right,), b = expect_values(problem).outputs.values(), problem.wide["b"]
    bias = np.expand_dims(b, tuple(range(1, right.ndim - 1)))
    assert score(problem, widen(rounded(right - bias, problem.precision.storage)) + bias) < 1
    assert score(problem, right * 1.02) > 1


def test_a_nan_that_a_transform_spreads_over_its_image_is_not_judged():
    expectation = jobs_of(CATALOG.case("conv_transpose/nan/15x5x18x14/float32/filters:12"))[0].expectation
    (right,) = expectation.outputs.values()
    spread = np.where(np.isnan(right).any((1, 2, 3), keepdims=True), np.nan, right)
    assert {one.state for one in expectation.measure([right])} <= {"pass", "n/a"}
    assert "each is NaN or Inf" in expectation.measure([spread])[-1].reason
    assert excess(expectation.measure([right * np.nan])) > 1
