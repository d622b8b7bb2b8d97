"""The registry from the other side: garbage in place of a known wrong answer must turn the gate red."""

import numpy as np

from conformance.dtypes import rounded
from conformance.registry.gap import ANYTHING
from conformance.registry.load import load_registry
from conformance.results.schema import Environment
from conformance.run.replies import judge
from conformance.worker.messages import Output, Ran
from tests.oracle.bench import CATALOG, jobs_of, outputs_of

FILLS = {"zeros": 0, "12345": 12345, "NaN": np.nan}
#: The sorts of value that each fill can come as. In half precision 12345 is rounded, but still a number.
_COMES_AS = {"zeros": "zero", "12345": "number", "NaN": "nan"}
_MOST_ELEMENTS = 1 << 20


def observed(registry):
    """Each wrong-answer gap that a run has shown, with a stack that it is open on and its witness, if that is small."""
    for gap in registry.gaps:
        if "wrong" in gap.outcome and gap.evidence_on() == "observed" and gap.witness:
            case = CATALOG.case(gap.witness)
            if not case.facts["oversized"] and case.facts["elements"] <= _MOST_ELEMENTS:
                platforms = (name for name in gap.platform or ("cpu", "cuda") if gap.evidence_on(name) == "observed")
                platform = next(platforms)
                device = "cpu" if platform == "cpu" else "gpu"
                yield gap, Environment(gap.framework, device, platform, {}, variants=tuple(gap.variant[:1])), case


def _spoilt(job, came):
    """By name, outputs with garbage everywhere, and with garbage only where what came was right."""
    rights = [
        rounded(y, dtype)
        for y, dtype in zip(*(job.expectation.outputs.values(), job.expectation.dtypes.values()), strict=True)
    ]
    for name, fill in FILLS.items():
        if name != "NaN" or all(y.dtype.kind in "fc" for y in rights):
            garbage = [np.full(y.shape, fill).astype(y.dtype) for y in rights]
            yield name, garbage
            if came and [y.shape for y in came] == job.shapes:
                yield name, list(map(np.where, _where_right(job, came, rights), garbage, came))


def _where_right(job, came, rights):
    """A matrix is right or wrong as a whole. What may be anything, as an unused row may, is neither."""
    masks = [np.isclose(y, right, 1e-2, 0, equal_nan=True) for y, right in zip(came, rights, strict=True)]
    if not job.expectation.by_matrix:
        undefined = {name: np.asarray(bound.undefined) for name, bound in job.expectation.judge.bounds.items()}
        return [
            mask & ~undefined.get(name, np.False_) for name, mask in zip(job.expectation.outputs, masks, strict=True)
        ]
    failing = sum(scores.failing for scores in job.expectation.scores(came)) > 0
    is_right = ~(failing | job.expectation.signals.anything)
    return [np.reshape(is_right, np.shape(is_right) + (1,) * (y.ndim - np.ndim(is_right))) for y in came]


def _is_own(gap, fill, found):
    """Whether the gap says that such values come. A number is its own only if it is no further off than it says."""
    if ANYTHING in gap.symptom:
        return True
    if fill != "12345" and not set(gap.explanation).isdisjoint(
        {"flushed-subnormals", "overflow"} & set(found.explanations)
    ):
        return True
    # Where NaN is right, 0 is one more number.
    names = [*gap.symptom, *(["zero for nan"] if "number for nan" in gap.symptom else [])]
    return any(name.startswith(_COMES_AS[fill]) for name in names)


def excused(gap, stack, case, registry):
    """For each garbage that fails its checks: its name, the gaps that excuse it, and those of them that should not."""
    job = jobs_of(case)[0]
    is_at_hand = stack.platform == "cpu" and not stack.variants and gap.framework != "cupy"
    came = outputs_of(job, gap.framework) if is_at_hand else None
    covering = [
        one for one in registry.rules(stack).open_for(case.op.name) if one.covers(case.id, case.op.name, case.facts)
    ]
    for fill, outputs in _spoilt(job, came):
        reply = Ran(
            outputs=[
                Output(list(y.shape), dtype, "")
                for y, dtype in zip(outputs, job.expectation.dtypes.values(), strict=True)
            ]
        )
        found = judge(job, reply, outputs)
        is_unchanged = came and all(np.array_equal(*pair, equal_nan=True) for pair in zip(outputs, came, strict=False))
        if found.outcome == "wrong" and not is_unchanged:
            excusing = [one for one in covering if one.describes(found, case.dtype)]
            yield fill, excusing, [one for one in excusing if not _is_own(one, fill, found)]


@np.errstate(all="ignore")
def complaints():
    registry, count, red, own, found = load_registry(CATALOG), 0, 0, 0, []
    for gap, stack, case in observed(registry):
        count += 1
        for fill, excusing, wrongly in excused(gap, stack, case, registry):
            red, own = red + (not excusing), own + bool(excusing and not wrongly)
            found += [f"{one.id} excuses {fill} for {case.id}" for one in wrongly]
    counts = f"{red} is red, {own} is a gap's own symptom, and {len(found)} is excused"
    print(f"gaps: of the garbage for {count} gaps' witnesses, {counts}")
    return found
