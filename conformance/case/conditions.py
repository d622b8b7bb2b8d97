"""The condition language of `--where` and the registry: `op=lstsq`, `dtype=float32,complex64`, `batch>65535`."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from conformance.case.params import OPERAND_KEYS, WHOLE_NUMBERS, OperandKey, Value, spell
from conformance.errors import UsageError, unknown

#: Each key with the values that it can take. No values means a number, except for the keys in `FREE_TEXT`.
Vocabulary = Mapping[str, Sequence[str]]
#: Among a key's values, this says that another op has a number under the same key.
A_NUMBER = "<number>"
FREE_TEXT = {
    "id": (re.compile(r"\w+/[^/\s]+/[0-9xd]+/\w+(/[\w.]+:[^/\s]+)*"), "lstsq/normal/3x8/float32"),
    "shape": (re.compile(r"[0-9]+(x[0-9]+)*|0d"), "9x40x70"),
}

_SYNTAX = re.compile(r"\s*([A-Za-z_][\w.-]*)\s*(!=|<=|>=|==|=|<|>)(.*)", re.DOTALL)
_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


@dataclass(frozen=True)
class Condition:
    key: str
    relation: str
    values: tuple[str | float, ...]

    def __str__(self) -> str:
        return f"{self.key}{self.relation}{','.join(map(spell, self.values))}"

    def accepts(self, fact: Value | None) -> bool:
        """Whether the condition holds for this value. None holds for a case that lacks the key."""
        if fact is None:
            return False
        if isinstance(fact, bool):
            fact = spell(fact)
        if self.relation in _ORDERINGS:
            return not isinstance(fact, str) and bool(_ORDERINGS[self.relation](fact, float(self.values[0])))
        return (fact in self.values) == (self.relation == "=")


def admit_op(conditions: Iterable[Condition], op: str) -> bool:
    """Whether the conditions on `op` alone leave room for this op's cases."""
    return all(c.accepts(op) for c in conditions if c.key == "op")


def all_hold(conditions: Iterable[Condition], case_id: str, op: str, facts: Mapping[str, Value]) -> bool:
    return all(c.accepts(op if c.key == "op" else case_id if c.key == "id" else facts.get(c.key)) for c in conditions)


def parse_condition(text: str, vocabulary: Vocabulary) -> Condition:
    try:
        return _parse(text, vocabulary)
    except UsageError as error:
        raise UsageError(f"in the condition {text!r}: {error}") from None


def conditions_on_op(texts: Iterable[str]) -> tuple[Condition, ...]:
    """Those of the conditions that are about `op`. Any name will do, so the ops need not be loaded."""
    matches = (match for match in map(_SYNTAX.fullmatch, texts) if match and match[1].lower() == "op")
    return tuple(parse_condition(match[0], {"op": _words(match[3])}) for match in matches)


def names_ids(texts: Iterable[str]) -> bool:
    """Whether one of the conditions lists its cases, with `id=`."""
    matches = filter(None, map(_SYNTAX.fullmatch, texts))
    return any(match[1].lower() == "id" and match[2] in ("=", "==") for match in matches)


def _words(values: str) -> list[str]:
    return [word.strip().lower() for word in values.split(",")]


def _parse(text: str, vocabulary: Vocabulary) -> Condition:
    match = _SYNTAX.fullmatch(text)
    if not match:
        raise UsageError("write KEY=VALUE[,VALUE...] or KEY>NUMBER, as in op=lstsq or batch>65535")
    key, relation = match[1].lower(), match[2].replace("==", "=")
    words = _words(match[3])
    if not all(words):
        raise UsageError("a value is missing")
    if (of_operand := OperandKey.parse(key)) and of_operand.fact in OPERAND_KEYS and relation not in _ORDERINGS:
        return Condition(key, relation, tuple(map(of_operand.read, words)))
    if key not in vocabulary:
        raise unknown("key", key, vocabulary)
    is_number = A_NUMBER in vocabulary[key] and not set(words).issubset(vocabulary[key])
    if is_number or not (vocabulary[key] or key in FREE_TEXT):
        if relation in _ORDERINGS and len(words) > 1:
            raise UsageError(f"{relation} takes one number, written without commas")
        per_axis = [w for w in words if "x" in w and WHOLE_NUMBERS.fullmatch(w) and relation not in _ORDERINGS]
        return Condition(key, relation, tuple(word if word in per_axis else _number(key, word) for word in words))
    if relation in _ORDERINGS:
        raise UsageError(f"{key} is not a number, so it takes = or !=")
    for word in words:
        if key in FREE_TEXT:
            pattern, example = FREE_TEXT[key]
            if not pattern.fullmatch(word):
                raise UsageError(f"{word!r} is not a valid {key}; write it like {example}")
        elif word not in vocabulary[key]:
            raise unknown(key, word, vocabulary[key])
    return Condition(key, relation, tuple(words))


def _number(key: str, word: str) -> float:
    power = re.fullmatch(r"2\^([0-9]{1,2})", word)
    try:
        number = 2.0 ** int(power[1]) if power else float(word)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise UsageError(f"{key} takes a number such as 65535 or 2^16, not {word!r}")
    return number


def merge_vocabularies(vocabularies: Iterable[Vocabulary]) -> dict[str, list[str]]:
    merged: dict[str, dict[str, None]] = {}
    for vocabulary in vocabularies:
        for key, values in vocabulary.items():
            merged.setdefault(key, {}).update(dict.fromkeys(values or [A_NUMBER]))
    return {key: [] if list(values) == [A_NUMBER] else list(values) for key, values in merged.items()}
