"""A fixed sample of `make oracle`."""

import itertools

import numpy as np
import pytest
import scipy.linalg
from threadpoolctl import threadpool_limits

from conformance.checks.derivatives import OF_MATRICES
from conformance.checks.expectation import DTYPE, SHAPE, SIGNAL, UNCHANGED
from conformance.dtypes import HALVES
from conformance.registry.load import load_registry
from tests.helpers import slow
from tests.oracle import garbage, precise, two_sided, whole_gate
from tests.oracle.bench import CATALOG, MATRIX_OPS, attempt_at, cases_of, jobs_of, seeds_of
from tests.oracle.faults import FAULTS, OF_ANY_OUTPUT, entry, output

WITH_GRADIENTS = [
    op for op in CATALOG.ops if op not in MATRIX_OPS and any(case["derivative"] == "reverse" for case in cases_of(op))
]


OF_THE_CONTROL = {
    gap.id: gap for gap in load_registry(CATALOG).gaps if gap.framework == "scipy" and "wrong" in gap.outcome
}
TOO_LONG_FOR_MPMATH = OF_THE_CONTROL.pop("scipy-logcumsumexp-stops-growing")


@pytest.fixture(autouse=True, scope="module")
def _one_thread():
    with threadpool_limits(1):
        yield


@pytest.mark.parametrize("op", MATRIX_OPS)
def test_references_agree_with_mpmath(op):
    scores = [precise.disagreement(case) for case in list(precise.small_cases(op))[::3]]
    assert max(score for score in scores if score is not None) < 0.5


@pytest.mark.parametrize("op", CATALOG.ops)
def test_zeros_and_eleven_bits_are_rejected(op):
    cases = [case for case in two_sided.well_conditioned(op, "standard") if case.facts["elements"] < 60000]
    found = {case.id: two_sided.rejections(case) for case in cases}
    assert [name for name, both in found.items() if any(factor is not None and factor <= 1 for factor in both)] == []
    assert any(zeros for zeros, _ in found.values())


def test_eleven_bits_are_rejected_in_a_sum_of_a_million():
    assert two_sided.rejections(CATALOG.case("sum/normal/1x1048592x2/float32"))[1] > 1


@pytest.mark.parametrize("op", CATALOG.ops)
def test_healthy_lapack_passes_with_room(op):
    cases = [case for case in cases_of(op) if case.facts["elements"] < 5000 and case.facts.get("family") != "scaled"]
    gaps = [gap for gap in OF_THE_CONTROL.values() if op not in MATRIX_OPS and not gap.explanation]
    cases = [case for case in cases if not any(gap.covers(case.id, op, case.facts) for gap in gaps)]
    attempts = {case.id: attempt_at(case) for case in cases[:: 1 + len(cases) // 60] if case.facts.get("norm", 1) == 1}
    habits = [gap for gap in OF_THE_CONTROL.values() if gap.explanation and gap.may_cover(op)]
    attempts = {case: found for case, found in attempts.items() if not any(gap.describes(found, "") for gap in habits)}
    assert {found.outcome for found in attempts.values()} - {"unsupported", "unjudged"} == {"pass"}
    for case_id, found in attempts.items():
        assert all(check.value <= check.limit / 2 for check in found.checks if check.value), case_id


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_planted_fault_is_caught(fault):
    assert fault.caught_by()


#: tests/test_any_input.py has the faults that these catch.
OF_ANY_INPUT = ("average", "bias", "scaled")


@pytest.mark.parametrize("op", MATRIX_OPS)
def test_a_matrix_op_has_two_faults_and_one_for_each_of_its_checks(op):
    mine = [fault.check for fault in FAULTS if fault.op == op]
    small = [case for case in cases_of(op, "smoke")[:9] if not case.facts["oversized"]]
    healthy = {check.name for case in small for check in attempt_at(case).checks}
    declared = {check.name for check in CATALOG.checks(CATALOG.ops[op])}
    assert len(mine) >= 2
    assert (healthy | declared) - {"signal", "shape", *OF_ANY_INPUT} <= set(mine)


def test_each_check_that_all_ops_share_has_a_fault():
    assert {check.name for check in (SHAPE, DTYPE, UNCHANGED, SIGNAL, OF_MATRICES)} <= {fault.check for fault in FAULTS}


def passing_cases(op, dtype):
    """Small plain cases that the control passes, with the checks that they pass."""
    for case in cases_of(op):
        is_plain = case.is_one_call and case["derivative"] == "none" and case.kind == case.op.kinds[0]
        if is_plain and case.dtype == dtype and 20 < case.facts["elements"] < 40_000:
            healthy = attempt_at(case)
            if healthy.outcome == "pass":
                yield case, {check.name for check in healthy.checks if check.state == "pass"}


@pytest.mark.parametrize("op", [op for op in CATALOG.ops if op not in MATRIX_OPS])
def test_any_other_op_catches_two_faults_in_each_output_and_uses_each_of_its_checks(op):
    own, applied, caught = {check.name for check in CATALOG.checks(CATALOG.ops[op])}, set(), {}
    for dtype in ("float32", "complex64", "int32"):
        for case, checks in itertools.islice(passing_cases(op, dtype), 2):
            applied |= checks & own
            for at in range(len(jobs_of(case)[0].shapes)):
                for name, change in OF_ANY_OUTPUT.items():
                    failed = attempt_at(case, output(at, change)).failed_checks
                    caught.setdefault((at, name), set()).update(own.intersection(failed))
    assert caught
    assert [fault for fault, checks in caught.items() if not checks] == []
    assert applied <= set().union(*caught.values())


@pytest.mark.parametrize("op", WITH_GRADIENTS)
def test_gradients_of_tensor_ops_match_differences(op):
    reference, rng = CATALOG.reference(CATALOG.ops[op]), np.random.default_rng(0)
    cases = [case for case in cases_of(op) if case["derivative"] == "reverse" and not case.facts["oversized"]]
    cases = [case for case in cases if case.facts["elements"] < 300] or cases[:3]
    # A difference cannot see through a rounding, or know that padding gets no gradient. Half precision lands on kinks.
    cases = [case.but(to="float64") if op == "cast" else case for case in cases if not case.get("padded")]
    cases = [case for case in cases if op not in ("clip", "remainder", "round") or case.dtype not in HALVES]
    for case in cases:
        (job,) = jobs_of(case)
        for name, gradient in job.expectation.outputs.items():
            # A step must not reorder `clustered` values, which are consecutive floats.
            size = 1e-9 if case.kind == "clustered" else 1e-7
            step = size * rng.standard_normal(gradient.shape) * (1 + 1j if case.is_complex else 1)
            if case.kind == "huge":  # Else the difference is lost in the rounding of the values.
                step *= abs(job.problem.wide[name])
            moved = (job.problem.with_operands({name: job.problem.wide[name] + s}) for s in (step, -step))
            ahead, behind = map(reference.answer, moved)
            seeds = seeds_of(job).items()
            expected = sum(np.vdot(seed, (ahead.outputs[key] - behind.outputs[key]) / 2).real for key, seed in seeds)
            assert np.vdot(gradient, step).real == pytest.approx(expected, rel=1e-5, abs=1e-6 * size), case.id
    assert cases


def test_the_condition_estimate_of_expm_is_near_scipys():
    for kind in ("normal", "jordan", "skew-hermitian", "triangular"):
        problem = jobs_of(CATALOG.case(f"expm/{kind}/4x4/float64/norm:12"))[0].problem
        assert 0.3 < problem.reference.answer(problem).kappa / scipy.linalg.expm_cond(problem.wide["a"]) < 3


def test_the_worst_member_of_a_batch_is_named_and_nan_never_passes():
    found = attempt_at(CATALOG.case("inv/even/2x3x4x4/float32"), entry(0, (1, 2, 0, 0), np.nan))
    assert [(check.index, check.value, check.failing) for check in found.checks] == [((1, 2), None, 1)] * 2


def raising(message, kind=RuntimeError):
    def fault(call, *operands):
        raise kind(message)

    return fault


def nan_in(*index):
    return lambda call, a: entry(0, index, np.nan)(
        call, np.where(a.any((1, 2), keepdims=True), a, np.eye(3, dtype="f"))
    )


@pytest.mark.parametrize(
    ("case_id", "fault", "outcome"),
    [
        ("inv/zero/3x3/float32", raising("the matrix is singular"), "pass"),
        ("inv/zero/3x3/float32", raising("no kernel for this device"), "error"),
        ("inv/zero/3x3/float32", raising("CUDA error: launch failed while looking for singular values"), "error"),
        ("inv/even/3x3/float32", raising("the matrix is singular"), "error"),
        ("inv/nan/3x3/float32", raising("module 'numpy' has no attribute 'NaN'", AttributeError), "error"),
        ("inv/nan/3x3/float32", raising("the input is singular", TypeError), "error"),
        ("inv/nan/3x3/float32", raising("cannot infer the info of this tenant"), "error"),
        ("inv/nan/3x3/float32", raising("array must not contain infs or NaNs", ValueError), "pass"),
        ("det/zero-first-column/128x128/complex64", output(0, lambda d: 12345), "wrong"),
        ("det/zero-first-column/128x128/complex64", output(0, lambda d: np.nan), "wrong"),
        ("det/zero-first-column/128x128/complex64", output(0, np.zeros_like), "pass"),
        ("matrix_rank/even/3x3/float32", lambda call, a: np.uint8(3), "wrong"),
        ("inv/zero/3x3x3/float32/member:last", nan_in(2), "pass"),
        ("inv/zero/3x3x3/float32/member:last", nan_in(slice(1, 3)), "wrong"),
        ("inv/rank-deficient/4x4/float32", lambda call, a: np.linalg.pinv(a, 1e-4), "wrong"),
        ("inv/rank-deficient/4x4/float32", output(0, lambda x: x * np.inf), "pass"),
        ("inv/inf/3x3/float32", lambda call, a: np.zeros_like(a), "unjudged"),
        ("inv/nan/3x3/float32", lambda call, a: np.zeros_like(a), "wrong"),
    ],
)
def test_input_with_no_right_answer(case_id, fault, outcome):
    assert attempt_at(CATALOG.case(case_id), fault).outcome == outcome


@pytest.mark.parametrize("op", MATRIX_OPS)
def test_garbage_fails_wherever_there_is_a_right_answer(op):
    cases = [case for case in garbage.with_an_answer(op, 300) if case.facts["family"] != "regular"][::7]
    assert cases
    assert [case.id for case in cases if garbage.accepted(case)] == []


def test_values_are_still_judged_when_the_input_is_overwritten_or_the_dtype_is_wrong():
    def sevens(call, a):
        a[...] = 0
        return np.full(a.shape, 7.0)

    failed = attempt_at(CATALOG.case("inv/even/3x3/float32"), sevens).failed_checks
    assert failed == ["dtype", "input-unchanged", "residual", "forward"]


@pytest.mark.parametrize("target", [slow("torch:cpu"), "torch:rocm"])
def test_a_planted_fault_in_any_op_turns_smoke_red(tmp_path, target):
    assert whole_gate.ops_left_green(tmp_path, target) == []


def test_a_vacuous_check_is_recorded_as_not_applicable():
    checks = attempt_at(CATALOG.case("solve/ill-conditioned/16x16/float32")).checks
    assert {check.name: check.state for check in checks} == {"residual": "pass", "forward": "n/a"}


def test_extended_precision_passes_the_long_scan_that_the_control_fails():
    (job,) = jobs_of(CATALOG.case(TOO_LONG_FOR_MPMATH.witness))
    right = np.log(np.exp(job.problem.operands["x"].astype(np.longdouble)).cumsum(-1))
    assert {check.state for check in job.expectation.measure([right.astype(np.float32)])} == {"pass"}


@pytest.mark.parametrize("gap", OF_THE_CONTROL.values(), ids=OF_THE_CONTROL)
def test_mpmath_passes_where_the_control_is_known_to_fail(gap):
    (job,) = jobs_of(CATALOG.case(gap.witness))
    assert {check.state for check in job.expectation.measure(precise.exact_outputs(job))} == {"pass"}
