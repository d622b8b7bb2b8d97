"""Attention within each of several `sequences`, for q of tokens x heads x size. `q_starts` and `k_starts` part them.

The sequences have `keys` keys in all, or their own queries' number if that is 0. A sequence's last query has the place
of its last key. After the last sequence, q, k and v have `unused` tokens more.
"""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Param, Trait, cycle, grid
from conformance.inputs.build import gaussian

from .._tensors import Requirements, operand, tensor_op
from .._unread import FILLS, UNREAD, can_fill, with_unread
from .._usual import BOTH_WAYS, FLOATS
from . import _attention as shared
from ._attention import HALVES, KINDS

#: `some-empty` gives no query to every other sequence, from the first. With `one-long`, all others have one query.
#: `packed` has two sequences in each row of so many tokens, however many that makes, and so can be tiled.
_LENGTHS, _ROW = ("uneven", "even", "some-empty", "one-long", "packed"), 16


def _queries(case: Case, rng: Generator) -> Array:
    total, count = case.shape[0] - case["unused"], case["sequences"]
    if case["lengths"] == "even":
        return np.bincount(np.arange(total) % count)
    if case["lengths"] == "packed":
        first = rng.integers(1, _ROW, total // _ROW)
        return np.stack([first, _ROW - first], 1).ravel()
    if case["lengths"] == "one-long":
        return np.where(np.arange(count) == count // 2, total - count + 1, 1)
    if case["lengths"] == "some-empty":
        lengths = np.zeros(count, int)
        lengths[1::2] = shared.shared_out(rng, total, count // 2)
        return lengths
    return shared.shared_out(rng, total, count)


def _keys(case: Case, rng: Generator, queries: Array) -> Array:
    """If there are enough, each sequence has keys from before its queries, as in a cache."""
    more = case["keys"] - queries.sum() if case["keys"] else 0
    if more < 0:
        return shared.shared_out(rng, case["keys"], len(queries))
    return queries + shared.shared_out(rng, more, len(queries), least=0)


def inputs(case: Case, rng: Generator) -> Inputs:
    queries = _queries(case, rng)
    keys = _keys(case, rng, queries)
    q_starts, k_starts = shared.starts_of(queries), shared.starts_of(keys)
    shape = (k_starts[-1] + case["unused"], case.shape[1] // case["sharing"], case.shape[2])
    is_last = np.isin(np.arange(shape[0]) + 1, k_starts)[:, None, None]
    q, k = shared.for_kind(case, gaussian(rng, case.shape), gaussian(rng, shape), is_last, keys.max())
    operands = {"q": q, "k": k, "v": operand(case, rng, "v", shape, shared.kind_of_values(case))}
    for name, x in operands.items():
        is_unused = np.arange(len(x))[:, None, None] >= len(x) - case["unused"]
        operands[name] = with_unread(case, rng, x, is_unused, shared.too_large_to_mask(case))
    longest = {"max_queries": int(queries.max()), "max_keys": int(keys.max())}
    return Inputs({**operands, "q_starts": q_starts, "k_starts": k_starts}, longest)


def requires(case: Case) -> Requirements:
    yield len(case.shape) == 3 and all(case.shape), "tokens, heads and a size that are not 0"
    yield from shared.has_valid_options(case)
    total, count = case.shape[0] - case["unused"], case["sequences"]
    yield case["unused"] >= 0 and 0 < count <= total, "a sequence, and a token in use for each"
    yield count > 1 or case["lengths"] != "some-empty", "two sequences, if one is to be empty"
    yield not case["keys"] or case["keys"] >= count, "a key for each sequence"
    if case["lengths"] == "packed":
        is_plain = not (case["keys"] or case["unused"]) and count == case.op.defaults["sequences"]
        yield is_plain and total % _ROW == 0, f"whole rows of {_ROW} tokens and no other counts, for `packed`"
    else:
        yield total * max(total, case["keys"]) * case.shape[1] <= 1 << 28, "at most 2^28 logits, unless `packed`"
    yield case.kind != "nan" or not (case["causal"] or case["window"]), "every key of its sequence in sight of a NaN"
    yield not case["unused"] or case.is_one_call, "no unused tokens beside other calls, which would read them"
    yield case["unused"] or case["unread"] == "clean", "unused tokens for `unread`"
    yield not case.operand_facts.keys() & {"q_starts", "k_starts"}, "the starts that `lengths` gives"
    yield case["layout"] != "expanded", "starts that differ, which `expanded` would make alike"
    yield from can_fill(case)


def _in_each_tile(starts: Array, period: int, tiles: int) -> Array:
    repeated = starts[starts < period] + period * np.arange(tiles)[:, None]
    return np.concatenate([repeated.ravel(), starts[starts >= period] + period * (tiles - 1)])


def axes(case: Case) -> list[Axis]:
    places = dict.fromkeys(("q_starts", "k_starts"), _in_each_tile)
    tokens = Axis("tokens", 0, dict.fromkeys("qkv", 0), 0, ratio=(_ROW, _ROW), places=places)
    return [tokens] if case["lengths"] == "packed" else []


def grids() -> Iterator[Grid]:
    at, turns = {"kind": "normal", "shape": "300x4x64"}, cycle(FLOATS[:3])
    yield grid("smoke", "a first look", at=at, dtype=["bfloat16", "float32"])
    yield grid("standard", "every dtype", at=at, dtype=FLOATS, mode=BOTH_WAYS)
    yield grid("standard", "within one tile", kind="normal", shape="70x2x64", dtype="float16", mode=BOTH_WAYS)
    yield grid("standard", "every kind", at=at, kind=KINDS[1:], dtype=FLOATS[:2])
    yield grid("standard", "and its gradient", at=at, kind=KINDS[1:5], derivative="reverse", dtype=turns)
    both = {"mode": BOTH_WAYS, "dtype": FLOATS[:2]}
    yield grid("standard", "empty, single and even sequences", at=at, lengths=_LENGTHS[1:4], **both)
    why = "more keys than queries, fewer, and keys that no query sees, whose gradient a kernel must still write"
    others = [{"keys": 700}, {"keys": 40}, {"keys": 700, "lengths": "some-empty"}]
    yield grid("standard", why, at=at, others=others, **both)
    yield grid("standard", "unused tokens feed nothing", at={**at, "unused": 13}, unread=FILLS, **both)
    ways = [
        {"causal": True},
        {"causal": True, "keys": 700},
        {"causal": True, "keys": 700, "lengths": "one-long", "sharing": 4},
        {"causal": True, "keys": 40},
        {"causal": True, "window": 17},
        {"causal": True, "window": 64, "keys": 700},
        {"window": 17},
        {"sharing": 2},
        {"scale": 0.3},
        {"softcap": 2},
    ]
    halves = {"mode": BOTH_WAYS, "dtype": cycle(HALVES)}
    yield grid("standard", "options", at=at, way=ways, **halves)
    small = {"kind": "normal", "shape": "70x2x16", "dtype": "float32"}
    yield grid("standard", "and in float32, which takes other kernels", at=small, way=[*ways[:2], ways[4], *ways[-2:]])
    sizes = [
        {"shape": "1x1x8", "sequences": 1},
        {"shape": "256x2x128", "sequences": 2, "lengths": "even"},
        {"shape": "130x2x40", "sequences": 67},
        {"shape": "300x1x256"},
    ]
    yield grid("standard", "one token, whole tiles, many sequences, wide heads", kind="normal", at=sizes, **halves)
    decoding = {"shape": "5x8x64", "keys": 2049, "sharing": 4}
    yield grid("standard", "one query each, for which kernels split the keys", kind=KINDS[:3:2], at=decoding, **halves)
    # A third of the width of one projection's output.
    fused = {f"{name}.strides": "768x64x1" for name in "qkv"}
    yield grid("standard", "slices of one projection", at=at, own=fused, **halves)

    common = {"kind": "normal", "mode": BOTH_WAYS, "dtype": "bfloat16"}
    yield grid("full", "forward mode", at=at, dtype="float32", derivative="forward")
    yield grid("full", "long sequences", shape="4100x2x128", causal=True, sharing=2, window=[0, 1024], **common)
    sized = [f"300x2x{size}" for size in (32, 96, 160, 192)]
    yield grid("full", "each kernel for a head size", shape=sized, causal=[False, True], **common)
    yield grid("full", "past 65,535 sequences", shape=f"{32769 * _ROW}x1x16", lengths="packed", **common)
    yield grid("full", "32-bit offsets overflow", shape=f"{2**18 + 512}x64x128", lengths="packed", **common)


def _is_decoding(case: Case) -> bool:
    """Whether there are several sequences, each with one query."""
    return case["lengths"] not in ("some-empty", "packed") and 1 < case["sequences"] == case.shape[0] - case["unused"]


def _has_fewer_keys(case: Case) -> bool:
    return bool(0 < case["keys"] < case.shape[0] - case["unused"])


OP = tensor_op(
    "varlen_attention",
    "attention within each of several sequences, which lie one after another",
    grids,
    axes=axes,
    requires=requires,
    params={
        **shared.PARAMS,
        "causal": Param(False),
        "keys": Param(0, in_operands=True),
        "sequences": Param(5, in_operands=True),
        "lengths": Param(_LENGTHS[0], _LENGTHS[1:], data_only=True, look_alike=_LENGTHS),
        "unused": Param(0, data_only=True),
        **UNREAD,
    },
    inputs=inputs,
    options=shared.options,
    traits={
        **shared.TRAITS,
        "fewer_keys": Trait(_has_fewer_keys, ("false", "true")),
        "decoding": Trait(_is_decoding, ("false", "true")),
    },
    kinds=KINDS,
    dtypes=FLOATS,
    operands=["q", "k", "v", "q_starts", "k_starts"],
    variants=["flash", "efficient", "cudnn", "math", "flex"],
    fitted=shared.fitted,
)
