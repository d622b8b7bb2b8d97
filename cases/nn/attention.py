"""softmax(q kᵀ scale + mask) v, for q of batch x heads x queries x size.

There are `keys` keys, or as many as queries if that is 0. Query i has the place of key i, and if `causal` sees none
after it. A mask has batch x 1 x queries x keys entries, and `empty-rows` is a boolean one that hides all from some.

With `unread`, the keys that no query sees are large, and so are their values. NaN there is no fair input: torch and
JAX document the op as a product with every value.
"""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Param, Trait, cycle, grid
from conformance.dtypes import largest_finite
from conformance.inputs.build import gaussian
from conformance.inputs.layouts import BY_SEQUENCE

from .._tensors import Requirements, operand, tensor_op
from .._unread import can_fill, unread_slots, with_unread
from .._usual import BOTH_WAYS, FLOATS, LAYOUTS, Template, changed, launches, usual
from . import _attention as shared
from ._attention import HALVES, KINDS

_MASKS = ("none", "boolean", "additive", "empty-rows")


def inputs(case: Case, rng: Generator) -> Inputs:
    batch, heads, queries, size = case.shape
    keys = case["keys"] or queries
    q, k = gaussian(rng, case.shape), gaussian(rng, (batch, heads // case["sharing"], keys, size))
    v = operand(case, rng, "v", k.shape, shared.kind_of_values(case))
    q, k = shared.for_kind(case, q, k, np.arange(keys)[:, None] == keys - 1, keys)
    operands, shape = {"q": q, "k": k, "v": v}, case.shape_of("mask", (batch, 1, queries, keys))
    if case["masked"] == "additive":
        operands["mask"] = gaussian(rng, shape)
    elif case["masked"] != "none":
        mask = operands["mask"] = rng.random(shape) < 0.7
        mask[~mask.any(-1)] = True
        mask[..., 1::3, :] &= case["masked"] == "boolean"
    if case["unread"] != "clean":
        is_hidden = np.arange(keys) >= queries if case["causal"] else np.arange(keys) % 3 == 2
        if not case["causal"]:
            mask[..., 0], mask[..., is_hidden] = True, False
        large = shared.too_large_to_mask(case)
        operands.update({name: with_unread(case, rng, operands[name], is_hidden[:, None], large) for name in "kv"})
    return Inputs(operands, scratch=2 * batch * heads * queries * keys)


def requires(case: Case) -> Requirements:
    yield len(case.shape) == 4 and all(case.shape[1:]), "a batch, and heads, queries and a size that are not 0"
    yield from shared.has_valid_options(case)
    yield case["keys"] >= 0, "no negative keys"
    goes_by_place = case["causal"] or case["window"]
    yield not goes_by_place or case["masked"] == "none", "no mask beside `causal` or a window"
    yield not (case["window"] and 0 < case["keys"] <= case.shape[2] - case["window"]), "a key in each query's window"
    yield case.kind != "nan" or not (goes_by_place or case["masked"] != "none"), "every key in sight of a NaN"
    yield len(case.shape_of("mask", (1, 1))) >= 2, "a mask with two axes or more"
    yield (case["keys"] or case.shape[2]) * min(case.shape[2], 4096) <= 1 << 26, "at most 2^26 logits in a head"
    if case["unread"] != "clean":
        hides = case["causal"] or (case["masked"] == "boolean" and "mask.shape" not in case.params)
        yield hides and case.kind == "normal", "`causal` or a boolean mask, and normal values, for `unread`"
        yield from can_fill(case)


def axes(case: Case) -> list[Axis]:
    if any(key.endswith(".shape") for key in case.params):
        return []
    found = [Axis("batch", 0, dict.fromkeys((*"qkv", "mask"), 0), 0)]
    if case["sharing"] == 1:
        found.append(Axis("heads", 1, dict.fromkeys("qkv", 1), 1))
    if case["keys"] > 0 and not (case["causal"] or case["window"]):
        found.append(Axis("queries", 2, {"q": 2, "mask": 2}, 2))
    return found


def grids() -> Iterator[Grid]:
    sizes: list[Template] = [
        "0x2x8x16",
        "1x1x1x8",
        "1x2x33x7",
        "1x2x129x40",
        "1x2x65x128",
        "1x1x17x256",
        {"shape": "1x2x1x64", "keys": 2049},
    ]
    ways = [
        {"causal": True},
        {"causal": True, "keys": 17},
        {"causal": True, "keys": 200},
        {"sharing": 2},
        {"sharing": 4},
        {"scale": 0.3},
    ]
    yield from usual("2x4x128x64", FLOATS, KINDS, sizes=sizes, options=ways, gradients=KINDS[:5], layouts=LAYOUTS[:-1])
    # Each of these can choose another fused kernel. A start 16 bytes into a buffer is as good as any.
    points = [*({"shape": size} if isinstance(size, str) else size for size in sizes[1:]), *ways]
    main = {"kind": "normal", "shape": "2x4x128x64", "q.offset": 8}
    yield grid("standard", "in half precision", main=main, at=points, dtype=FLOATS[1:3], mode=BOTH_WAYS)
    common = {"dtype": FLOATS[:3], "mode": BOTH_WAYS}
    yield grid("standard", "masks", kind="normal", shape="2x2x33x32", masked=_MASKS[1:], **common)
    yield grid(
        "standard",
        "one mask for all",
        kind="normal",
        shape="2x2x64x32",
        masked=_MASKS[1:3],
        own={"mask.shape": "64x64"},
        dtype=cycle(FLOATS[1:3]),
    )
    yield grid(
        "standard", "logits near −120 under a mask", kind="offset", shape="1x2x192x64", masked="boolean", **common
    )
    hiding: list[dict[str, Any]] = [{"masked": "boolean"}, {"causal": True, "keys": 70}]
    yield unread_slots([{"shape": "2x2x33x32", **way, **mode} for way in hiding for mode in BOTH_WAYS], ["large"])
    yield grid("standard", "a lost last key", kind="heavy-last", shape="1x2x8x64", keys=2049, dtype=FLOATS[:3])
    swapped = {"v.strides": "16384x64x256x1"}
    yield grid(
        "standard",
        "heads inside the keys, as a projection leaves them",
        kind="normal",
        shape="2x4x64x64",
        own=swapped,
        dtype=FLOATS[:3],
    )
    starts = [{f"{name}.offset": step for name in names} for names in ("qkv", "q", "v") for step in (1, 4, 8)]
    yield grid("standard", "off a 16-byte boundary", kind="normal", shape="2x4x128x64", start=starts, dtype=FLOATS[:3])
    yield grid("standard", "and its gradient", kind="normal", shape="2x4x128x64", layout="unaligned", **common)
    long = ["{n}x1x4x16", "1x{n}x4x16", {"shape": "1x1x{n}x16", "keys": "4"}]
    for dtype in FLOATS[:2]:
        yield from (one for one in launches(long, dtype=dtype) if one.tier == "standard")
    yield from launches(["{n}x1x2x8"], ["{n}x16x64x64", {"shape": "1x16x{n}x64", "keys": "16"}], dtype="bfloat16")
    yield from launches([], [{"shape": "{n}x1x256x16", "masked": "additive"}], growth=16, in_bytes=())
    yield from _of_large_models()


def _of_large_models() -> Iterator[Grid]:
    halves = {"mode": BOTH_WAYS, "dtype": cycle(HALVES)}
    windows = [
        {"shape": "1x2x300x64", "window": 129, "causal": True},
        {"shape": "1x4x300x64", "window": 64, "causal": True, "sharing": 2},
        {"shape": "1x2x300x64", "window": 17},
        {"shape": "1x2x33x64", "window": 40, "keys": 200},
    ]
    why = "windows that hide whole blocks, and end within one"
    yield grid("standard", why, kind="normal", at=windows, mode=BOTH_WAYS, dtype=cycle(FLOATS[:3]))
    caps = [{"kind": "normal", "softcap": 2}, {"kind": "peaked", "softcap": 50, "causal": True, "window": 64}]
    caps += [{"kind": "large", "softcap": 30}, {"kind": "peaked", "softcap": 30, "masked": "additive"}]
    why = "soft caps, which come before the mask"
    yield grid("standard", why, shape="1x2x300x64", at=caps, mode=BOTH_WAYS, dtype=cycle(FLOATS[:3]))
    decoding = {"kind": "normal", "shape": "2x8x1x128", "keys": 300, "sharing": 4}
    yield grid("standard", "one query, for which kernels take a group of heads for queries", at=decoding, dtype=HALVES)
    wide = [f"1x2x65x{size}" for size in (96, 192, 320, 512)]
    yield grid("standard", "wide heads", kind="normal", shape=wide, **halves)
    yield grid("standard", "the widest", kind="normal", shape="1x2x65x512", mode=BOTH_WAYS, dtype="float32")
    at = {"kind": "normal", "shape": "2x4x128x64", "layout": list(BY_SEQUENCE)}
    yield grid("standard", "as projections leave them", **at, mode=BOTH_WAYS, dtype=FLOATS[:2])

    wide = [f"1x2x300x{size}" for size in (48, 72, 80, 112, 160, 224, 256, 264, 384, 512)]
    yield grid("full", "each kernel for a head size", kind="normal", shape=wide, causal=[False, True], **halves)
    long = {"kind": "normal", "shape": "1x2x2100x128", "causal": True, "sharing": 2, "window": 1024}
    yield grid("full", "a real window", at=long, softcap=[0, 50], **halves)
    # The step from one token to the next spans all heads, so here it is the token's offset that overflows.
    huge = ["{n}x16x64x64", {"shape": "1x16x{n}x64", "keys": "16"}]
    yield from launches([], changed(huge, layout="sequence-major"), elements=[2**31], in_bytes=())
    yield from launches([], changed(huge[:1], layout="sequence-first"), elements=[2**31], in_bytes=())
    # A gradient past 2^32 elements has a batch that is past a launch limit too, whose error would hide a wrong offset.
    yield from launches([], huge[:1], elements=[2**31], in_bytes=())
    only_keys = {"shape": "1x{n}x64x128", "keys": "1024", "layout": "sequence-major"}
    yield from launches([], [only_keys], growth=16, elements=[2**31], in_bytes=())


def implied(params: object, q: Array, k: Array, v: Array, mask: Array | None = None) -> dict[str, Any]:
    masked = "none" if mask is None else "boolean" if mask.dtype == bool else "additive"
    has_heads = min(q.ndim, k.ndim) > 2
    return {"masked": masked, "sharing": max(q.shape[-3] // k.shape[-3], 1) if has_heads else 1}


def resembles(
    options: Mapping[str, Any], q: Array, k: Array, mask: Array | None = None, **others: Array
) -> dict[str, Any]:
    """Kernels get a boolean mask as one that adds 0 or −Inf. Logits are `offset` if exp(−logit) overflows for a row."""
    found: dict[str, Any] = {}
    if mask is not None and (mask.dtype == bool or ((mask == 0) | (mask <= -largest_finite("float16"))).all()):
        found["masked"] = "boolean" if (mask if mask.dtype == bool else mask == 0).any(-1).all() else "empty-rows"
    if q.ndim == k.ndim == 4 and q.size and k.size:
        keys = k.repeat(max(q.shape[1] // k.shape[1], 1), 1)
        logits = q @ keys.swapaxes(-1, -2) * (options.get("factor") or q.shape[-1] ** -0.5)
        if np.any(logits.max(-1) < -math.log(largest_finite("float32"))):
            found["kind"] = "offset"
    return found


_TRAITS = {
    **shared.TRAITS,
    "odd_length": Trait(lambda case: bool(case.shape[2] % 2 or case["keys"] % 2), ("false", "true")),
}
OP = tensor_op(
    "attention",
    "scaled dot-product attention",
    grids,
    axes=axes,
    requires=requires,
    params={
        "keys": Param(0, in_operands=True),
        **shared.PARAMS,
        "causal": Param(False),
        "masked": Param("none", _MASKS[1:], in_operands=True, look_alike=["boolean", "empty-rows"]),
        "unread": Param("clean", ["large"], data_only=True),
    },
    inputs=inputs,
    options=shared.options,
    traits=_TRAITS,
    kinds=KINDS,
    operands=["q", "k", "v", "mask"],
    implied=implied,
    resembles=resembles,
    keeps_plans=True,
    variants=["flash", "efficient", "cudnn", "math", "flex", "torch+fixes"],
)
