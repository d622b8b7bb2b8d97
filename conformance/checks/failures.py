"""What is said of a wrong answer: its symptoms, and the weaker models of arithmetic that explain it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, get_args

from msgspec import Struct

from conformance.checks.formats import has_format

Value = Literal["number", "zero", "inf", "nan"]
VALUES: tuple[Value, ...] = get_args(Value)
_WORDS = {"number": "a number", "zero": "0", "inf": "Inf", "nan": "NaN"}
#: Wrong sums cancel to exactly 0 now and then. More zeros than both of these allow are a symptom of their own.
_STRAY_ZEROS, _NUMBERS_PER_STRAY_ZERO = 2, 30

#: By name, the words that follow "right". The least weakening comes first.
EXPLANATIONS = {
    "flushed-subnormals": "if subnormal numbers are flushed to 0",
    "narrow-sums": "if sums are kept in {dtype}",
    "rounded-steps": "if each step is rounded to {dtype}",
    "tf32-factors": "if factors are cut to TF32",
    "bfloat16-factors": "if factors are cut to bfloat16",
    "overflow": "but for an overflow on the way",
}


class Symptom(Struct, frozen=True, omit_defaults=True, gc=False):
    """`count` elements or matrices came as one sort of value where another, or another number, was right.

    `off` is the largest error of numbers relative to the answer, and where 0 is right their largest size.
    """

    came: Value
    right: Value
    count: int = 1
    off: float = 0

    @property
    def name(self) -> str:
        return f"{self.came} for {self.right}"

    def __str__(self) -> str:
        if self.came == self.right == "number":
            size = f"{self.off:.2g} times the answer" if self.off >= 1 else f"{100 * self.off:.2g}%"
            return f"numbers that are off by up to {size}" if self.off else "other numbers"
        if self.came == self.right:
            return f"{_WORDS[self.came]} of the other sign"
        return f"{_WORDS[self.came]} where {_WORDS[self.right]} is right"


def merged(symptoms: Iterable[Symptom]) -> tuple[Symptom, ...]:
    """One for each pair of values, the commonest first."""
    found: dict[str, Symptom] = {}
    for one in symptoms:
        other = found.get(one.name)
        found[one.name] = (
            Symptom(one.came, one.right, one.count + other.count, max(one.off, other.off)) if other else one
        )
    return tuple(sorted(found.values(), key=lambda one: -one.count))


def with_stray_zeros_as_numbers(symptoms: Sequence[Symptom]) -> Sequence[Symptom]:
    """A few zeros among more wrong numbers are such numbers too, which are off by the whole answer."""
    numbers = sum(one.count for one in symptoms if one.came == one.right == "number")
    few = min(max(_STRAY_ZEROS, numbers // _NUMBERS_PER_STRAY_ZERO), numbers - 1)
    return [
        Symptom("number", "number", one.count, 1)
        if (one.came, one.right) == ("zero", "number") and one.count <= few
        else one
        for one in symptoms
    ]


def explanation_in_words(name: str, dtype: str = "") -> str:
    """`dtype` is the one that results are stored in."""
    return "right " + EXPLANATIONS[name].format(dtype=dtype if has_format(dtype) else "the storage format")


def in_words(symptoms: Sequence[Symptom], explanations: Sequence[str], dtype: str) -> str:
    """A failure's symptoms, and the least weakening that explains it."""
    known = [explanation_in_words(name, dtype) for name in explanations if name in EXPLANATIONS]
    return "; ".join(filter(None, [", and ".join(map(str, symptoms)), *known[:1]]))
