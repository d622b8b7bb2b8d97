"""How much memory a case needs, on its device and on the host that makes its reference."""

from __future__ import annotations

import math
from collections.abc import Sequence

from conformance.case.model import Case
from conformance.dtypes import ITEM_BYTES
from conformance.inputs.layouts import far_distance
from conformance.inputs.sampling import SAMPLED_PAST, independent_axes
from conformance.inputs.tiling import tilings
from conformance.sizes import show_size
from conformance.worker.host import available_memory
from conformance.worker.tiles import CHUNK_ELEMENTS

#: A reference holds about this many arrays like its input, in double precision. Making one to sample takes fewer.
_HOST_COPIES, _SAMPLED_COPIES = 8, 3
#: A case clearly fits where this many times its estimate is free, which leaves room for a library's workspace...
_ROOM_TO_SPARE = 8
#: ...and on any device that is fit for use, if it needs no more than this.
_TRIFLE = 1 << 24


def device_bytes(dtype: str, elements: Sequence[int]) -> int:
    """Inputs and outputs, two more copies of the largest for the op to work in, and room to compare tiles."""
    most = max(elements)
    return ITEM_BYTES[dtype] * (sum(elements) + 2 * most + 4 * min(most, CHUNK_ELEMENTS))


def too_large(case: Case, max_memory: int | None = None) -> str:
    """Why the case cannot be run, as far as its id shows; nothing if it may fit. No array is made."""
    least = device_bytes(case.dtype, [_most_elements(case)])
    if case.has_far_view:
        least += ITEM_BYTES[case.dtype] * far_distance(case["layout"], ITEM_BYTES[case.dtype])
    if max_memory is not None and least > max_memory:
        return f"needs at least {show_size(least)} of memory, and --max-memory is {show_size(max_memory)}"
    on_host = max(map(_most_elements, [tiling.small(case) for tiling in tilings(case)] or [case]))
    on_host //= case.op.sampled(case)
    is_sampled = on_host > SAMPLED_PAST and not case.long_axis and independent_axes(case)
    needed = (_SAMPLED_COPIES if is_sampled else _HOST_COPIES) * on_host * (16 if case.is_complex else 8)
    if needed > _TRIFLE and needed > (free := available_memory()):
        return f"its input and reference need {show_size(needed)} of the host's memory, and {show_size(free)} is free"
    return ""


def _most_elements(case: Case) -> int:
    return max(map(math.prod, (case.shape, *case.operand_shapes.values())))


def clearly_fits(needed: int, free: int | None) -> bool:
    """Whether running out of memory is the target's fault, and not the case's size."""
    return needed <= _TRIFLE or _ROOM_TO_SPARE * needed <= (free or 0)
