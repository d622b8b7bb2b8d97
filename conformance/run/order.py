"""The order in which a run takes its cases, and their chunks."""

from __future__ import annotations

import itertools
import math
from collections.abc import Container, Iterator, Mapping, Sequence

from conformance.case.model import Case
from conformance.case.selection import signature
from conformance.registry.rules import Registry
from conformance.run.parallel import Chunk

#: A short run gets smaller chunks, about twelve for each core, so that it does not wait for one slow op.
_FEWEST_CASES, _MOST_CASES, _CHUNKS_PER_CORE = 4, 64, 12
#: Large cases are spread over this first part of a run, so that none is left to run alone.
_LARGE_PART = 0.5
_CHUNK_ELEMENTS = 1 << 19


def likely_to_fail(work: Mapping[str, Sequence[Case]], registry: Registry) -> set[str]:
    """The ids that have failed on some stack, and the `smoke` tier's, which try every op. Large cases are left out."""
    cases = dict.fromkeys(itertools.chain(*work.values()))
    smoke = (case.id for op in {case.op for case in cases} for case in registry.catalog.cases(op, "smoke"))
    named = {*smoke, *(gap.witness for gap in registry.gaps)}
    return {case.id for case in cases if case.id in named and not _is_large(case)}


def chunked(work: Mapping[str, Sequence[Case]], cores: int, first: Container[str] = ()) -> list[Chunk]:
    """Chunks of one op, with the cases that compile alike together.

    Those with the ids in `first` lead, unless all the others are large: the end of the run would wait for those.
    """
    wanted = {target: set(cases) for target, cases in work.items()}
    everything = sorted(dict.fromkeys(itertools.chain(*work.values())), key=_place_in_its_op)
    likely = [case for case in everything if case.id in first]
    others = [case for case in everything if case.id not in first]
    parts = (others, likely) if all(map(_is_large, others)) else (likely, others)
    return [
        {target: mine for target in work if (mine := [case for case in cases if case in wanted[target]])}
        for part in parts
        for cases in _in_turns(part, cores)
    ]


def _place_in_its_op(case: Case) -> tuple[str, bool, str, str]:
    """Derivatives come first. They take the longest to compile, and the end of a run would wait for them."""
    return case.op.name, not case.wrapping.derivative, case.dtype, signature(case)


def _in_turns(everything: Sequence[Case], cores: int) -> list[list[Case]]:
    """The ops take turns, since some keep the host busy and others the device."""
    size = min(max(len(everything) // (_CHUNKS_PER_CORE * cores), _FEWEST_CASES), _MOST_CASES)
    large, placed = [], []
    for _, cases in itertools.groupby(everything, lambda case: case.op):
        parts = list(_split(list(cases), size))
        large.append([part for part in parts if _is_large(part[0])])
        placed += _spread([part for part in parts if not _is_large(part[0])], 1)
    placed += _spread(list(filter(None, itertools.chain(*itertools.zip_longest(*large)))), _LARGE_PART)
    return [cases for _, cases in sorted(placed, key=lambda pair: pair[0])]


def _spread(parts: Sequence[list[Case]], end: float) -> list[tuple[float, list[Case]]]:
    """Each part with its place in the run, at even steps from 0 towards `end`."""
    return [(end * at / len(parts), part) for at, part in enumerate(parts)]


def _weight(case: Case) -> int:
    """An oversized case fills a chunk."""
    return _CHUNK_ELEMENTS if case.is_oversized else math.prod(case.shape)


def _is_large(case: Case) -> bool:
    return _weight(case) >= _CHUNK_ELEMENTS


def _split(cases: list[Case], size: int) -> Iterator[list[Case]]:
    chunk: list[Case] = []
    weight = 0
    for case in cases:
        full = len(chunk) >= size and signature(case) != signature(chunk[-1])
        if chunk and (full or weight + _weight(case) > _CHUNK_ELEMENTS):
            yield chunk
            chunk, weight = [], 0
        chunk.append(case)
        weight += _weight(case)
    yield chunk
