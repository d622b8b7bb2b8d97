"""Reading what the recorder has written, while the program runs and after it has ended in any way."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from conformance.bindings.seen import Other, Seen, Sparse


@dataclass(frozen=True)
class Recorded:
    """A call. `autocast` is the dtype that torch was lowering to, and `result` the one that came out.

    The result is recorded only under autocast, and for functions whose dtype is a default that a program can change.

    `is_blurred` says that a number among the arguments has only the sign and size of the program's.
    """

    function: str
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...]
    autocast: str = ""
    result: str = ""
    is_blurred: bool = False


@dataclass
class Records:
    """`calls` has each call's count by place: a file and a line, and perhaps a library's after them."""

    calls: dict[str, tuple[Recorded, dict[tuple[Any, ...], int]]] = field(default_factory=dict)
    problems: dict[str, None] = field(default_factory=dict)
    dropped: int = 0


@dataclass
class Logs:
    """What the processes' `Log`s hold. `calls` has each line, with how often its call came."""

    calls: list[tuple[dict[str, Any], int]] = field(default_factory=list)
    problems: dict[str, None] = field(default_factory=dict)
    dropped: int = 0


def read_logs(folder: Path) -> Logs:
    logs = Logs()
    for path in sorted(folder.glob("*.calls"), key=lambda path: int(path.name.partition("-")[0])):
        slots: dict[int, dict[str, Any]] = {}
        # A process that was killed may have left half a line.
        for text in path.read_bytes().split(b"\n")[:-1]:
            line = json.loads(text)
            if "problem" in line:
                logs.problems[line["problem"]] = None
            else:
                slots.setdefault(line["slot"], {}).update(line)
        counts = memoryview(path.with_suffix(".counts").read_bytes()).cast("Q") if slots else [0]
        logs.dropped += counts[0]
        logs.calls += [(line, counts[slot]) for slot, line in slots.items() if "call" in line]
    return logs


def read_records(folder: Path) -> Records:
    logs = read_logs(folder)
    records = Records(problems=logs.problems, dropped=logs.dropped)
    for line, count in logs.calls:
        call, place = _recorded(line)
        # By its text, which tells 2 from 2.0 and from True.
        places = records.calls.setdefault(repr(call), (call, {}))[1]
        places[place] = places.get(place, 0) + count
    return records


def _recorded(line: dict[str, Any]) -> tuple[Recorded, tuple[Any, ...]]:
    function, ordered, named, is_blurred, place, with_gradients, autocast = line["call"]
    args = tuple(_value(one, with_gradients) for one in ordered)
    kwargs = tuple((key, _value(one, with_gradients)) for key, one in named)
    lowered, result = _dtype(autocast or ""), _dtype(line.get("result", ""))
    return Recorded(function, args, kwargs, lowered, result, is_blurred), tuple(place)


def _dtype(text: str) -> str:
    name = text.removeprefix("torch.").rstrip("_")
    return {"float": "float64", "int": "int64", "complex": "complex128"}.get(name, name)


def _value(described: Any, with_gradients: bool) -> Any:
    match described:
        case ["float", text]:
            return float(text)
        case ["list", *members]:
            return tuple(_value(one, with_gradients) for one in members)
        case ["slice", is_whole]:
            return slice(None) if is_whole else Other("a slice")
        case ["dtype", name]:
            return _dtype(name)
        case ["other", what]:
            return ... if what == "ellipsis" else Other(what)
        case ["sparse", shape, dtype, stored, entries]:
            return Sparse(tuple(shape), _dtype(dtype), stored.lower(), entries)
        case [tag, shape, dtype, needs_gradient, *placed]:
            seen = Seen(tuple(shape), _dtype(dtype), needs_gradient and with_gradients, weak=tag == "weak")
            if not placed:
                return seen
            return replace(seen, strides=tuple(placed[0]), offset=placed[1], conjugated=any(placed[2:]))
    return described
