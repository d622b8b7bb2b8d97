"""Judging one live call on its real operands. Nothing here raises, prints or changes the program's state.

    pending = prepare(op, args, kwargs)      # an aten op, before it runs
    judged = pending.judge(op(*args, **kwargs))

Importing this loads no framework.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from conformance.audit.judging.functions import judge_function
from conformance.audit.judging.judged import Judged, JudgedBy, Origin, State
from conformance.audit.judging.problems import judge_problem

if TYPE_CHECKING:
    from conformance.audit.judging.aten.pending import Pending

__all__ = ["Judged", "JudgedBy", "Origin", "State", "computes", "judge_function", "judge_problem", "prepare", "written"]


def computes(op: Any) -> bool:
    """Whether an aten op is a computing call. Views, allocation, fills, metadata and random numbers are not."""
    from conformance.audit.judging.aten import calls

    return calls.computes(op)


def written(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """The operands whose values the call reads and overwrites, such as batch norm's running moments in training."""
    from conformance.audit.judging.aten import calls

    return calls.LiveCall.of(op, args, kwargs).overwritten


def prepare(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Pending:
    """Keeps what the call will overwrite. If nothing is `written`, this may as well be called after the op has run."""
    from conformance.audit.judging.aten.pending import Pending

    return Pending(op, args, kwargs)
