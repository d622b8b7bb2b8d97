"""A tape as few lines of source."""

from __future__ import annotations

import ast
import itertools
import keyword
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from conformance.repro.excerpt import STAND_INS
from conformance.repro.literals import literal
from conformance.repro.symbols import Step

#: An expression that is longer than this gives up its longest part to a variable.
_LONGEST = 96
#: A value that is used twice is spelt twice if it is no longer than this.
_CHEAP = 16
_WIDTH = 120
#: About the length of a quoted function.
_DEFINITION = 400


def write_out(step: Step) -> None:
    step.pieces, step.kind, step.same = [literal(step.value)], "literal", None


def is_shorter_written_out(step: Step, paid_for: Collection[Step], factor: float = 1) -> bool:
    """Than the code that works it out, not counting the steps `paid_for`."""
    if not isinstance(step.value, np.ndarray | np.generic) or step.value.size > 10_000:
        return False
    needed = ancestry([step]) - set(paid_for)
    cost = sum(len(text) for one in needed for text in one.pieces if isinstance(text, str))
    cost += _DEFINITION * sum(one.quoted is not None and one.quoted[0] != STAND_INS for one in needed)
    return factor * len(literal(_bare(step))) < cost


def ancestry(roots: Iterable[Step]) -> set[Step]:
    found, todo = set(), list(roots)
    while todo:
        if (step := todo.pop()) not in found:
            found.add(step)
            todo += step.operands
    return found


def settle_constants(steps: Sequence[Step], paid_for: Collection[Step]) -> None:
    """Where a check uses a few numbers that take long to work out, such as a condition number, write them in."""
    constants: dict[Step, Step] = {}
    for step in steps:
        for at, piece in enumerate(step.pieces if step.varies else ()):
            if isinstance(piece, Step) and not (piece.varies or piece.local):
                if piece not in constants and is_shorter_written_out(piece, paid_for):
                    constants[piece] = Step(_bare(piece), [], piece.order, hint=piece.hint)
                    write_out(constants[piece])
                step.pieces[at] = constants.get(piece, piece)


def _bare(step: Step) -> object:
    return step.value[()] if step.value.ndim == 0 else step.value


def merge_repeats(steps: Sequence[Step]) -> dict[Step, Step]:
    """Point each step at the first that has its value, and return where each one went."""
    stores = [step for step in steps if step.kind == "store"]
    last_store = max((store.order for store in stores), default=-1)
    merged: dict[Step, Step] = {}
    seen: dict[tuple[object, ...], Step] = {}
    for step in steps:
        step.pieces = [merged.get(piece, piece) if isinstance(piece, Step) else piece for piece in step.pieces]
        later = [store for store in stores if store.order > step.order]
        changes = step.same and any(_overlap(store, one) for store in later for one in (step, step.same))
        if step.same and (step.value is step.same.value or not changes):
            merged[step] = merged.get(step.same, step.same)
        elif step.pieces and (step.kind == "name" or (step.kind != "draw" and step.order > last_store)):
            is_generator = isinstance(step.value, np.random.Generator)
            merged[step] = step if is_generator or step.local else seen.setdefault((*step.pieces, step.quoted), step)
        if step in merged:
            merged[step].hint = merged[step].hint or step.hint
    return merged


def _overlap(a: Step, b: Step) -> bool:
    return isinstance(b.value, np.ndarray) and (a.value is b.value or np.may_share_memory(a.value, b.value))


class Listing:
    """The statements that give each of `named` a variable, and leave `results` ready to be spelt."""

    def __init__(
        self, steps: Sequence[Step], named: Sequence[Step], results: Sequence[Step], taken: Collection[str]
    ) -> None:
        self.live = _live(steps, [*named, *results])
        self._names: dict[Step, str] = {}
        self._taken = set(taken)
        for step in sorted(named, key=lambda step: step.varies):
            self.name(step)
        self._texts: dict[Step, str] = {}
        uses = Counter([*results, *(operand for step in self.live for operand in step.operands)])
        self._own = {step for step in self.live if step in named or step.kind == "store" or not uses[step]}
        self._keep_order(results)
        for step in self.live:
            while len(self.text(step)) > _LONGEST and (parts := [x for x in step.operands if self._may_be_named(x)]):
                self._own.add(max(parts, key=lambda part: len(self.text(part))))
                self._texts.clear()
            if self._may_be_named(step) and (uses[step] > 1 or len(self.text(step)) > _LONGEST):
                is_cheap = len(self.text(step)) <= _CHEAP and step.kind != "draw"
                self._own |= set() if is_cheap and self._is_constant(step) else {step}

    def _is_constant(self, step: Step) -> bool:
        stored = any(store.kind == "store" and _overlap(store, step) for store in self.live)
        return not stored and not isinstance(step.value, np.random.Generator)

    def _may_be_named(self, step: Step) -> bool:
        return step not in self._own and step.kind != "name" and not step.local

    def _keep_order(self, results: Sequence[Step]) -> None:
        """A step is evaluated where it is used, so it must stand alone if a store or another draw comes between."""
        place = dict.fromkeys(results, len(self.live) + max(step.order for step in self.live))
        draws = sum(step.kind == "draw" for step in self.live)
        for step in reversed(self.live):
            between = {other.kind for other in self.live if step.order < other.order < place.get(step, 0)}
            is_draw = step.kind == "draw" and draws > 1
            if self._may_be_named(step) and ("store" in between or is_draw):
                self._own.add(step)
            for operand in step.operands:
                place[operand] = max(place.get(operand, 0), step.order if step in self._own else place[step])

    def name(self, step: Step) -> str:
        if step not in self._names:
            unnamed = "rng" if isinstance(step.value, np.random.Generator) else "t"
            stem = step.hint if step.hint.isidentifier() and not keyword.iskeyword(step.hint) else unnamed
            options = itertools.chain([stem], (f"{stem}{number}" for number in itertools.count(2)))
            self._names[step] = next(name for name in options if name not in self._taken)
            self._taken.add(self._names[step])
        return self._names[step]

    def text(self, step: Step) -> str:
        if step not in self._texts:
            raw = "".join(f"({self.spelling(x)})" if isinstance(x, Step) else x for x in step.pieces)
            self._texts[step] = raw if step.kind == "literal" else ast.unparse(ast.parse(raw))
        return self._texts[step]

    def spelling(self, step: Step) -> str:
        return self.name(step) if step in self._own or not step.pieces else self.text(step)

    def lines(self, varying: bool) -> list[str]:
        """The statements that do, or do not, depend on the outputs."""
        chosen = [step for step in self.live if step in self._own and step.varies == varying and step.pieces]
        texts = [f"{self.name(step)} = " * (step.kind != "store") + self.text(step) for step in chosen]
        return [
            textwrap.fill(text, _WIDTH, subsequent_indent="    ", break_on_hyphens=False, break_long_words=False)
            if step.kind == "literal"
            else text
            for step, text in zip(chosen, texts, strict=True)
        ]


def _live(steps: Sequence[Step], roots: Sequence[Step]) -> list[Step]:
    """What the roots need: their operands, the stores into those, and all earlier draws from their generators."""
    live = ancestry(roots)
    for step in reversed(steps):
        if step.kind == "store":
            needed = any(_overlap(step, other) for other in live if other.kind != "literal")
        else:
            needed = step.kind == "draw" and step.operands[0] in live
        live |= ancestry([step]) if needed else set()
    return sorted(live, key=lambda step: (step.order, step.kind != "literal"))
