"""Derivatives with no closed form, and the gradient of a weight that a whole tiled batch shares."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from conformance import Accumulated, Reference, Rounded, Terms
from conformance.checks.derivatives import Derivative
from conformance.checks.differences import differenced
from conformance.dtypes import REALS, rounded
from conformance.worker.backends.base import Backend
from tests.oracle.bench import CATALOG, attempt_at, excess, jobs_of
from tests.test_models import drawn, problem_of

LAYER = Reference(lambda x, w: np.tanh(x @ w), Accumulated(lambda x, w: Terms.of(np.matmul, x, w)))
OPERANDS = {"x": drawn("normal", 5, 4), "w": drawn("normal", 4, 3) / 2}


def closed_form(mode, seeds, x, w):
    slope = 1 - np.tanh(x @ w) ** 2
    if mode == "forward":
        return [slope * (seeds["x"] @ w + x @ seeds["w"])]
    return [(seeds["y"] * slope) @ w.T, x.T @ (seeds["y"] * slope)]


@pytest.mark.parametrize("dtype", REALS)
@pytest.mark.parametrize("mode", ["forward", "reverse"])
def test_a_smooth_op_needs_no_closed_form(mode, dtype):
    problem, rng = problem_of(LAYER, dtype, **OPERANDS), np.random.default_rng(1)
    shapes = {"x": (5, 4), "w": (4, 3)} if mode == "forward" else {"y": (5, 3)}
    seeds = {name: rounded(rng.standard_normal(shape), dtype) for name, shape in shapes.items()}
    expectation = Derivative(mode, ["x", "w"], seeds).expect(problem)

    def measured(factor):
        narrow = [{k: v.astype(problem.precision.accumulation) for k, v in d.items()} for d in (seeds, problem.wide)]
        *others, last = closed_form(mode, narrow[0], **narrow[1])
        return expectation.measure([rounded(output, dtype) for output in (*others, factor * last)])

    assert {check.state for check in measured(1)} == {"pass"}
    assert excess(measured(1)) <= 0.5
    slightly = {"float32": 1 + 1e-4, "float64": 1 + 1e-6}.get(dtype, 1.05)
    assert min(excess(measured(factor)) for factor in (0, -1, slightly)) > 1


@pytest.mark.parametrize("scale", [1e-6, 1, 30])
def test_a_difference_owns_up_to_its_error(scale):
    problem = problem_of(Reference(lambda x: np.sin(x), Rounded()), "float64", x=scale * drawn("normal", 257))
    found = differenced(problem, {"x": np.ones(257)})
    assert (abs(found.values["y"] - np.cos(problem.wide["x"])) <= found.slack["y"]).all()
    assert found.slack["y"].max() < 1e-5


@pytest.mark.parametrize(
    ("gradient", "passes"),
    [([-1, -1, 1], True), ([-1, 0, 1], True), ([-1, 1, 1], True), ([-1, 9, 1], False), ([-1, 0, 0.95], False)],
)
def test_a_kink_leaves_doubt_at_its_own_element_only(gradient, passes):
    problem = problem_of(Reference(lambda x: abs(x), Rounded()), "float32", x=[-2.0, 0.0, 3.0])
    expectation = Derivative("reverse", ["x"], {"y": np.ones(3)}).expect(problem)
    assert (excess(expectation.measure([np.array(gradient, "f")])) <= 1) is passes


def test_a_tangent_alone_gives_the_gradient():
    def tangent(x, w, dx, dw):
        return closed_form("forward", {"x": dx, "w": dw}, x, w)[0]

    problem, seeds = problem_of(replace(LAYER, tangent=tangent), "float64", **OPERANDS), {"y": drawn("normal", 5, 3)}
    expectation, right = (
        Derivative("reverse", ["x", "w"], seeds).expect(problem),
        closed_form("reverse", seeds, **OPERANDS),
    )
    assert excess(expectation.measure(right)) <= 0.5 < 1 < excess(expectation.measure([g * (1 + 1e-12) for g in right]))


def shared_weight(dtype):
    return CATALOG.case(f"matmul/normal/65537x2x8/{dtype}/b.shape:8x4/derivative:reverse")


def test_a_weights_gradient_is_taken_over_the_whole_batch():
    *tiled, shared = jobs_of(shared_weight("float32"))
    assert [list(job.expectation.outputs) for job in (*tiled, shared)] == [["a"], ["a"], ["b"]]
    assert (shared.request.operands[0].tile, shared.shapes) == ((0, 65537), [(8, 4)])


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
@pytest.mark.parametrize(
    ("lost", "outcome"),
    [(slice(0), "pass"), (slice(65535, None), "wrong"), (slice(40000, 40001), "wrong"), (slice(None), "wrong")],
    ids=["nothing", "past 65535", "one in the middle", "everything"],
)
def test_a_weights_gradient_that_loses_part_of_the_batch_is_caught(dtype, lost, outcome):
    def evaluate(self, function, operands, derivative, wrt, seeds):
        if list(wrt) == [1]:
            seeds = [seed.clone() for seed in seeds]
            seeds[0][lost] = 0
        return plain(self, function, operands, derivative, wrt, seeds)

    plain = Backend.evaluate
    with mock.patch.object(Backend, "evaluate", evaluate):
        assert attempt_at(shared_weight(dtype), None, "torch").outcome == outcome


def _changes(op, operands, params, dtype="float64"):
    """The reference's tangent along all floating-point operands, and the same from differences."""
    dtypes = {name: dtype if x.dtype.kind == "f" else "int64" for name, x in operands.items()}
    problem = problem_of(CATALOG.reference(CATALOG.ops[op]), dtypes, params, **operands)
    seeds = {name: drawn("normal", *x.shape) for name, x in operands.items() if x.dtype.kind == "f"}
    with np.errstate(all="ignore"):
        found = Derivative("forward", list(seeds), seeds).of(problem, seeds), differenced(problem, seeds)
    return [next(iter(one.arrays.values())) for one in found]


@pytest.mark.parametrize("shape", [(3, 2), (2, 3)])
def test_the_tangent_of_lstsq_holds_where_the_cutoff_drops_more_than_noise(shape):
    u, _, vh = np.linalg.svd(drawn("normal", *shape), full_matrices=False)
    closed, from_differences = _changes("lstsq", {"a": u * [1, 0.1] @ vh, "b": np.ones((shape[0], 1))}, {"rcond": 0.5})
    assert abs(closed - from_differences).max() < 1e-6


def test_a_scattered_product_has_a_tangent_at_zeros():
    operands = {"x": np.array([2.0, 0, 0]), "index": np.array([0, 0, 1, 2]), "source": np.array([0.0, 3, 0, 5])}
    closed, from_differences = _changes("scatter_reduce", operands, {"axis": 0, "per": "elements", "combine": "prod"})
    assert abs(closed - from_differences).max() < 1e-6


def test_a_small_member_of_a_broadcast_batch_is_judged_on_its_own_scale():
    a = (drawn("normal", 2, 3, 3) + 4 * np.eye(3)) * np.reshape([1e-5, 1e5], (2, 1, 1))
    problem = problem_of(CATALOG.reference(CATALOG.ops["solve"]), "float32", a=a, b=drawn("normal", 1, 3, 2))
    expectation = Derivative("reverse", ["a", "b"], {"x": drawn("normal", 2, 3, 2)}).expect(problem)
    of_a, of_b = expectation.outputs.values()
    assert excess(expectation.measure([of_a, of_b])) < 1
    assert excess(expectation.measure([of_a * np.reshape([1, 1.05], (2, 1, 1)), of_b])) > 1


@pytest.mark.parametrize("size", [1e-5, 1e5])
@pytest.mark.parametrize("spoilt", ["a", "b"])
def test_each_gradient_of_a_solve_is_judged_on_its_own_scale(size, spoilt):
    a = (drawn("normal", 3, 3) + 4 * np.eye(3)) * size
    problem = problem_of(CATALOG.reference(CATALOG.ops["solve"]), "float32", a=a, b=drawn("normal", 3, 2))
    expectation = Derivative("reverse", ["a", "b"], {"x": drawn("normal", 3, 2)}).expect(problem)
    right = expectation.outputs
    assert excess(expectation.measure(list(right.values()))) < 1
    assert excess(expectation.measure(list({**right, spoilt: 1.05 * right[spoilt]}.values()))) > 1


def test_a_gradient_adds_up_over_the_batch_of_an_operand_that_is_not_differentiated():
    a, b, seed = drawn("normal", 3, 3) + 4 * np.eye(3), drawn("normal", 2, 3, 2), drawn("positive", 2, 3, 2)
    problem = problem_of(CATALOG.reference(CATALOG.ops["lstsq"]), "float64", {"rcond": None}, a=a, b=b)
    right = -(np.linalg.solve(a.T, seed) @ np.linalg.solve(a, b).transpose(0, 2, 1)).sum(0)
    assert excess(Derivative("reverse", ["a"], {"x": seed}).expect(problem).measure([right])) < 1


@pytest.mark.parametrize(
    ("of_equal_terms", "of_a_nan_seed", "passes"), [(0, np.nan, True), (np.nan, np.nan, True), (0, 0, False)]
)
@np.errstate(all="ignore")
def test_an_indeterminate_slope_may_be_anything_but_a_nan_must_come_through(of_equal_terms, of_a_nan_seed, passes):
    x = np.array([[2.0, 2, 2], [1, 2, 3], [1, 2, 3]])
    options = {"axes": (1,), "keepdims": False, "setting": 1}
    problem = problem_of(CATALOG.reference(CATALOG.ops["std"]), "float32", options, x=x)
    expectation = Derivative("reverse", ["x"], {"y": np.array([1, np.nan, 1])}).expect(problem)
    got = np.array([[of_equal_terms] * 3, [of_a_nan_seed] * 3, [-0.5, 0, 0.5]], np.float32)
    assert (excess(expectation.measure([got])) < 1) == passes


@pytest.mark.parametrize(("of_opposite_infinities", "passes"), [(np.nan, True), (0, False)])
@np.errstate(all="ignore")
def test_the_gradient_of_a_product_may_not_swallow_its_nan(of_opposite_infinities, passes):
    a, b = np.array([[np.inf, 1], [-np.inf, 2]]), np.ones((2, 1))
    problem = problem_of(CATALOG.reference(CATALOG.ops["matmul"]), "float32", a=a, b=b)
    expectation = Derivative("reverse", ["b"], {"c": np.ones((2, 1))}).expect(problem)
    assert (excess(expectation.measure([np.array([[of_opposite_infinities], [3]], np.float32)])) < 1) == passes
