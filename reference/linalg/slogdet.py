"""det A = sign · e^log. A singular matrix gives a log that is −∞ or as small as rounding allows, never NaN."""

from collections.abc import Iterator

import numpy as np

from conformance import Answer, Array, Check, Named, Precision, Residual, Scores
from conformance.checks import numerics as nm

from ._determinants import determinant

LOG = Check("log", "|log − log*| / ((√n κ + Σ |log |u_ii||) u)", 30)
SIGN = Check("sign", "||sign| − 1| / (n u) unless log is −∞; if regular, also |sign − sign*| / (√n κ u)", 30)
SINGULAR = Check(
    "singular", "max(|sign|, 1) e^log / (|d*| + √n eps σ₁ · σ₁ ⋯ σₙ₋₁), if singular; with a zero column, log is −∞", 30
)


def reference(a: Array, precision: Precision) -> Answer:
    found = determinant(a, precision)
    sign, log = np.where(found.singular, 0, found.sign), np.where(found.singular, -np.inf, found.log)
    return Answer({"sign": sign, "log": log}, unjudged=~found.regular & ~found.singular, found=found)


def ratios(a: Array, got: Named, want: Answer, precision: Precision) -> Iterator[Scores]:
    found = want.found
    yield LOG(nm.ratio(abs(got.log - want.log), found.relative), where=found.regular)
    off_the_circle = abs(abs(got.sign) - 1) / (max(a.shape[-1], 1) * precision.u)
    sign_error = np.where(found.regular, nm.ratio(abs(got.sign - want.sign), found.phase), 0)
    yield SIGN(np.maximum(sign_error, off_the_circle), where=found.regular | np.isfinite(got.log))
    most = np.where(found.vanishes, -np.inf, np.logaddexp(found.log, found.log_absolute))
    excess = np.where(got.log == -np.inf, -np.inf, got.log - most)
    yield SINGULAR(
        np.maximum(abs(got.sign), 1) * np.exp(excess),
        where=~found.regular,
        line="np.where(log == -np.inf, 0, np.maximum(abs(sign), 1) * np.exp(log).clip(1e-300))",
    )


MODEL = Residual(ratios, [LOG, SIGN, SINGULAR])


def tangent(a: Array, da: Array, precision: Precision) -> dict[str, Array]:
    trace = nm.diagonal(nm.inverse(a) @ da).sum(-1)
    return {"sign": determinant(a, precision).sign * (trace - trace.real), "log": trace.real}
