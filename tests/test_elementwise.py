"""The sweeps hold what they promise, and the references of special functions are right to double precision."""

import mpmath as mp
import numpy as np
import pytest

from conformance.checks.expectation import expect_values
from conformance.dtypes import HALVES
from conformance.inputs.build import problem_of
from tests.helpers import conformance, ids, run, write_files
from tests.oracle.bench import CATALOG, attempt_at, cases_of


def far(function, beyond, limit):
    """mpmath is slow, or gives up, where the answer has long been its limit."""
    return lambda x: limit(x) if abs(x) > beyond else function(x)


def inverse_of(function, guess):
    return lambda y: mp.findroot(lambda x: mp.log(function(x) / y), guess(float(y)), tol=1e-40)


PRECISE = {
    "erf": mp.erf,
    "erfc": far(mp.erfc, 40, lambda x: 1 - mp.sign(x)),
    "erfcx": far(lambda x: mp.exp(x * x) * mp.erfc(x), 1e9, lambda x: 1 / (x * mp.sqrt(mp.pi)) if x > 0 else mp.inf),
    "erfinv": mp.erfinv,
    "gammaln": lambda x: mp.loggamma(x).real,
    "digamma": lambda x: mp.digamma(x) if x > -50 else mp.digamma(1 - x) - mp.pi * mp.cospi(x) / mp.sinpi(x),
    "ndtr": far(mp.ncdf, 50, lambda x: int(x > 0)),
    "ndtri": inverse_of(mp.ncdf, lambda y: -1 if y < 0.5 else 1),
    "log_ndtr": far(
        lambda x: mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x)), 1e10, lambda x: -x * x / 2 * (x < 0)
    ),
    "i0": far(lambda x: mp.besseli(0, x), 1000, lambda x: mp.inf),
    "i1": far(lambda x: mp.besseli(1, x), 1000, lambda x: x * mp.inf),
    "i0e": far(lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), 1e17, lambda x: 1 / mp.sqrt(2 * mp.pi * abs(x))),
    "i1e": far(lambda x: mp.besseli(1, x) * mp.exp(-abs(x)), 1e17, lambda x: mp.sign(x) / mp.sqrt(2 * mp.pi * abs(x))),
    "gelu": far(lambda x: x * mp.ncdf(x), 50, lambda x: max(x, 0)),
    "xlogy": lambda a, b: a * mp.log(b),
    "gammainc": lambda a, b: mp.gammainc(a, 0, b, regularized=True),
}


@pytest.mark.parametrize("count", [12, pytest.param(400, marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", PRECISE)
def test_mpmaths_values_pass_with_room(name, count):
    op, judged = CATALOG.ops[name], 0
    for kind in sorted({"normal", "tiny", "middle", "huge"}.intersection(op.kinds)):
        problem = problem_of(op.case(kind, str(count), "float64"), CATALOG.reference(op))
        expectation = expect_values(problem)
        precise = expectation.outputs["y"].copy()
        with mp.workdps(50):
            for at in np.flatnonzero(np.isfinite(precise)):
                precise[at] = PRECISE[name](*(mp.mpf(x[at]) for x in problem.operands.values()))
                judged += 1
        assert [str(check) for check in expectation.measure([precise]) if check.excess > 0.5] == []
    assert judged >= count


@pytest.mark.parametrize("dtype", HALVES)
def test_standard_tries_every_16_bit_value(dtype):
    cases = [case for case in cases_of("tanh") if case.dtype == dtype and case.kind != "normal"]
    tried = np.concatenate([problem_of(case, CATALOG.reference(case.op)).operands["x"].ravel() for case in cases])
    nans = 2 * (2 ** (10 if dtype == "float16" else 7) - 1)
    assert len({x.tobytes() for x in tried if x == x}) == 2**16 - nans
    assert set(np.signbit(tried[np.isnan(tried)])) == {False, True}


@pytest.mark.parametrize(("dtype", "edge"), [("float32", 88.72284), ("float64", 709.782712893384)])
def test_a_sweep_has_both_sides_of_overflow(dtype, edge):
    case = CATALOG.case(f"exp/huge/32768/{dtype}")
    x = problem_of(case, CATALOG.reference(case.op)).operands["x"]
    near = x[abs(x / edge - 1) < 30 * np.finfo(dtype).eps]
    assert near.min() < edge < near.max()


ONE_BAD_VALUE = """
import numpy as np
from conformance.worker.api import calls

calls(tanh=lambda x: np.where(x == np.float16(1.234), x, np.tanh(x)))
"""


def test_a_failure_names_its_argument_and_shrinks_to_it(tmp_path):
    case, options = "tanh/middle/2x16x1024/float16", ["--target", "scipy:cpu", "--suite", tmp_path]
    write_files(tmp_path, {"cases/calls/scipy.py": ONE_BAD_VALUE})
    done = run(tmp_path, *options, *ids(case))
    assert done.returncode == 1 and "where x = 1.234" in done.results[case]["message"]
    assert conformance("shrink", case, *options).stdout.splitlines()[-1] == "tanh/normal/1/float16/x.fill:1.234"
    assert "np.full((2, 16, 1024), 1.234, 'float16')" in conformance("repro", case, *options).stdout


@pytest.mark.parametrize(
    ("op", "c", "outcome"),
    [("addcdiv", "1.25e-38", "unjudged"), ("addcdiv", "1.25e-37", "wrong"), ("addcmul", "8e37", "wrong")],
)
def test_a_fused_step_may_overflow_only_where_its_quotient_does(op, c, outcome):
    case = CATALOG.case(f"{op}/normal/1/float32/b.fill:12/c.fill:{c}/value:0.2")
    assert attempt_at(case, lambda call, *operands: np.float32([np.inf])).outcome == outcome


def test_a_pass_has_its_worst_argument_too(tmp_path):
    case = "exp/middle/1025/float32"
    checks = run(tmp_path, "--target", "scipy:cpu", *ids(case)).results[case]["checks"]
    assert 0 < checks[0]["value"] < 30 and 2**-10 <= abs(float(checks[0]["argument"]["x"])) < 32
