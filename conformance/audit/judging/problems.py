"""Judging a problem whose operands and outputs are on the host."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from conformance.audit.judging.assessed import Assessed, has_non_finite
from conformance.audit.judging.evidence import Places, Posed
from conformance.audit.judging.judged import Judged, not_judged, worst_of
from conformance.audit.judging.quiet import quietly, reason_for
from conformance.checks.chunks import Chunk, chunks_of
from conformance.checks.expectation import expect_values
from conformance.checks.explanations import Expect
from conformance.checks.given import require_memory
from conformance.checks.problem import Problem
from conformance.dtypes import Array
from conformance.inputs.given import Given
from conformance.testing.stored import as_stored

#: Writes a failed call into a folder.
Save = Callable[[Assessed, Places, Path], Path]


def judge_problem(
    problem: Problem, outputs: Sequence[Given | None], precision: str = "", op: str = "", expect: Expect = expect_values
) -> Judged:
    """`precision` is "tf32" where the settings allow that. None stands for an output that did not come.

    The function is the user's, so what a failure saves is no script, but its operands, outputs and right values.
    """
    arrays = arrays_of(outputs)
    with quietly():
        try:
            posed = Posed(as_stored(problem, outputs, precision), arrays, arrays, op, expect)
            return judge_posed(posed, _save_values)
        except Exception as error:
            return not_judged(reason_for(error), has_non_finite(arrays))


def arrays_of(outputs: Sequence[Given | None]) -> list[Array | None]:
    return [None if y is None else y.array for y in outputs]


def judge_posed(whole: Posed, save: Save) -> Judged:
    """A large problem whose reference can be split is judged on some of its chunks."""
    came = [y for y in whole.outputs if y is not None]
    size = sum(y.size for y in came)
    chunks = list(chunks_of(whole.problem, size)) if whole.expect is expect_values else [Chunk()]
    chosen, verdicts = _chosen(chunks, whole.problem, came), []
    for chunk in chosen:
        outputs = [None if y is None else chunk.of_output(y) for y in whole.outputs]
        posed = replace(whole, problem=chunk.problem(whole.problem), outputs=outputs)
        require_memory(posed.problem, 0 if chunk.parts else size)
        places = Places.of_whole(posed)
        assessed = posed.assessed(places)
        verdicts.append(
            replace(assessed.judged, save=partial(save, assessed, places) if assessed.judged.failed else None)
        )
    return replace(worst_of(verdicts), op=whole.op, is_sampled=len(chosen) < len(chunks))


def _chosen(chunks: Sequence[Chunk], problem: Problem, outputs: Sequence[Array]) -> list[Chunk]:
    """The first, the last, the one with the largest result, and the first with NaN or Inf: fed by such, and not."""
    if len(chunks) == 1:
        return list(chunks)
    sizes = np.array([np.max([abs(chunk.of_output(y) * 1.0).max(initial=0) for y in outputs]) for chunk in chunks])
    spoilt = np.flatnonzero(~np.isfinite(sizes)).tolist()
    made = (at for at in spoilt if not has_non_finite(list(chunks[at].problem(problem).operands.values())))
    largest = int(np.where(np.isfinite(sizes), sizes, 0).argmax())
    places = {0, len(chunks) - 1, largest, int(sizes.argmax()), *spoilt[:1], next(made, 0)}
    return [chunks[at] for at in sorted(places)]


def _save_values(assessed: Assessed, places: Places, folder: Path) -> Path:
    expectation, arrays = assessed.expectation, dict(places.posed.problem.operands)
    for (name, right), got in zip(expectation.outputs.items(), assessed.got, strict=False):
        arrays |= {f"{name} as it came": got, f"{name} as is right": right}
    arrays |= {f"{name}'s allowed error": allowed for name, allowed in expectation.allowed.items()}
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(folder / "values.npz", **arrays)  # type: ignore[arg-type]
    return folder / "values.npz"
