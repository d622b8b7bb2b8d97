"""Attention of each sequence's newest tokens to its keys in a cache, for q of tokens x heads x size.

k and v are `pages` x `page_size` x heads x size. `table` lists each sequence's pages, and `k_lengths` counts its keys.
The longest has `keys`. There are as many pages as entries in the table, unless `pages` says otherwise. Each query is a
sequence's only one, unless there are `sequences`: then `q_starts` parts them, and none sees a later one's key.

`unread` fills the slots that hold no key: the rest of a last page, and the pages that only spare entries name.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from conformance import Array, Axis, Case, Grid, Inputs, Param, cycle, grid
from conformance.inputs.build import gaussian

from .._tensors import Requirements, operand, tensor_op
from .._unread import FILLS, UNREAD, can_fill, with_unread
from .._usual import FLOATS
from . import _attention as shared
from ._attention import HALVES, KINDS

#: At `page-edges` a sequence ends on a page's last slot, or next to it. `some-empty` has no key in every other one.
_FILLINGS = ("uneven", "page-edges", "full", "some-empty")
#: With `shared`, all sequences begin with the same pages, as far as those are full.
_ORDERS = ("shuffled", "in-order", "shared")


def _count(case: Case) -> int:
    return int(case["sequences"] or case.shape[0])


def _width(case: Case) -> int:
    return int(-(-case["keys"] // case["page_size"]))


def _lengths(case: Case, rng: Generator, queries: Array) -> Array:
    most, page_size, turn = case["keys"], case["page_size"], np.arange(len(queries))
    lengths = rng.integers(1, most + 1, len(queries))
    if case["filling"] == "page-edges":
        lengths = lengths // page_size * page_size + turn % 3 - 1
    lengths = np.where((turn == len(queries) // 2) | (case["filling"] == "full"), most, lengths.clip(queries, most))
    return np.where((case["filling"] == "some-empty") & (turn % 2 == 0), 0, lengths).astype("int32")


def _table(case: Case, rng: Generator, lengths: Array, pages: int) -> Array:
    """In a cache with too few pages, some are used again."""
    order = np.arange(pages) if case["order"] == "in-order" else rng.permutation(pages)
    table = np.resize(order, (len(lengths), _width(case)))
    if case["order"] == "shared":
        is_full = np.arange(table.shape[1]) < lengths[:, None] // case["page_size"]
        table = np.where(is_full, table[lengths.argmax()], table)
    return table.astype("int32")


def _marked(table: Array, is_marked: Array, pages: int) -> Array:
    """The slots of the cache that hold the marked places of the sequences, with axes for the heads and the size."""
    page_size = is_marked.shape[1] // table.shape[1]
    sequence, place = is_marked.nonzero()
    found = np.zeros((pages, page_size, 1, 1), bool)
    found[table[sequence, place // page_size], place % page_size] = True
    return found


def inputs(case: Case, rng: Generator) -> Inputs:
    (tokens, heads, size), count = case.shape, _count(case)
    queries = shared.shared_out(rng, tokens, count)
    lengths, pages = _lengths(case, rng, queries), case["pages"] or count * _width(case)
    table = _table(case, rng, lengths, pages)
    to_go = lengths[:, None] - np.arange(table.shape[1] * case["page_size"])
    is_last, is_used = _marked(table, to_go == 1, pages), _marked(table, to_go > 0, pages)
    shape = (pages, case["page_size"], heads // case["sharing"], size)
    q, k = shared.for_kind(case, gaussian(rng, case.shape), gaussian(rng, shape), is_last, case["keys"])
    v = operand(case, rng, "v", shape, shared.kind_of_values(case))
    k, v = (with_unread(case, rng, x, ~is_used, shared.too_large_to_mask(case)) for x in (k, v))
    operands = {"q": q, "k": k, "v": v, "table": table, "k_lengths": lengths}
    if case["sequences"]:
        operands["q_starts"] = shared.starts_of(queries)
    return Inputs(operands, {"max_queries": int(queries.max()), "max_keys": case["keys"]})


def requires(case: Case) -> Requirements:
    yield len(case.shape) == 3 and all(case.shape), "tokens, heads and a size that are not 0"
    yield from shared.has_valid_options(case)
    yield min(case["keys"], case["page_size"]) > 0 and case["pages"] >= 0, "a key, a slot in each page, and pages"
    yield 0 <= case["sequences"] <= case.shape[0], "a query for each sequence"
    yield case["keys"] > case.shape[0] - _count(case), "a key for each query of a sequence"
    yield case["filling"] != "some-empty" or _count(case) > 1, "two sequences, if one is to be empty"
    slots = _count(case) * _width(case) * case["page_size"]
    yield (
        slots * case.shape[1] * case.shape[2] // case["sharing"] <= 1 << 25,
        "at most 2^25 elements in the table's pages",
    )
    yield case.kind != "nan" or not (case["sequences"] or case["window"]), "every key of its sequence in sight of a NaN"
    yield not case.long_axis or (case["unread"] == "clean" and case.kind != "nan"), "no filling or NaN in a huge cache"
    yield case["derivative"] == "none", "no derivative, since a cache is for inference"
    yield not case.operand_facts.keys() & {"table", "k_lengths", "q_starts"}, "the table and the lengths that it draws"
    yield case["layout"] != "expanded", "lengths that differ, which `expanded` would make alike"
    yield from can_fill(case)


def _far_in(table: Array, period: int, tiles: int) -> Array:
    """The same pages, each column's in a tile of its own: back from the last, or for every third from the middle."""
    column = np.arange(table.shape[1])
    tile = np.where(column % 3 == 2, tiles // 2, tiles - 1) - column
    return np.asarray(table % period + period * (tile % tiles))


def axes(case: Case) -> list[Axis]:
    return [Axis("pages", "pages", {"k": 0, "v": 0}, None, places={"table": _far_in})]


def grids() -> Iterator[Grid]:
    at, halves = {"kind": "normal", "shape": "5x8x64"}, cycle(HALVES)
    # Flash attention takes no smaller pages.
    large_pages = {"page_size": 256, "keys": 700}
    yield grid("smoke", "a first look", at=at, pages=[large_pages, {}], dtype=halves)
    yield grid("standard", "every dtype", at=at, dtype=FLOATS)
    yield grid("standard", "every kind", at=at, kind=KINDS[1:], dtype=HALVES)
    yield grid("standard", "every table", at=at, order=_ORDERS, filling=_FILLINGS, dtype=halves)
    forms: list[dict[str, Any]] = [{}, {"filling": "page-edges", "order": "shared"}, {"filling": "some-empty"}]
    forms += [large_pages, {"shape": "40x8x64", "sequences": 3}]
    yield grid("standard", "unused slots feed nothing", at=at, form=forms, unread=FILLS, dtype=HALVES)
    ways = [{"sharing": 4}, {"sharing": 8}, {"scale": 0.3}, {"window": 17}, {"softcap": 2}]
    ways += [{"shape": "40x8x64", "sequences": 3, **way} for way in ({}, {"sharing": 4, "window": 17})]
    yield grid("standard", "options", at=at, way=ways, pages=[{}, large_pages], dtype=halves)
    sizes = [
        {"shape": "1x1x16", "keys": 1},
        {"shape": "3x14x128", "sharing": 7},
        {"shape": "3x2x80"},
        {"shape": "3x2x256"},
        {"shape": "67x2x32", "keys": 33},
        *({"shape": "3x2x64", "page_size": size} for size in (1, 32, 48, 128)),
        {"shape": "3x2x64", "pages": 1000},
    ]
    yield grid("standard", "sizes of heads, batches, pages and caches", kind="normal", at=sizes, dtype=halves)
    yield grid("standard", "page numbers past 16 bits", kind="normal", shape="3x2x16", pages=70000, dtype="float16")
    long = {"shape": "3x4x64", "keys": 4096, "sharing": 4}
    why = "long sequences, which kernels split and join again"
    yield grid("standard", why, at=long, kind=KINDS[:5], page_size=[16, 256], dtype=halves)
    yield grid("standard", "each page's heads outermost", at=at, layout="sequence-major", dtype=HALVES)

    real = {"kind": "normal", "shape": "4x32x128", "sharing": 4, "dtype": "bfloat16"}
    yield grid("full", "a real layer", at=real, keys=4100, page_size=[16, 256], unread=["clean", "nan"])
    yield grid("full", "a longer sequence", kind=KINDS[:3], shape="2x2x64", sharing=2, keys=131072, dtype=halves)
    huge: list[dict[str, Any]] = [
        {"page_size": size, "pages": elements // (size * 8 * 128) + 256, "keys": 600}
        for elements, size in ((2**30, 16), (2**31, 16), (2**32, 16))
    ]
    huge.append({"shape": "4x4x128", "page_size": 256, "pages": 2**31 // (256 * 128) + 256, "keys": 600})
    yield grid("full", "32-bit offsets overflow, in bytes and in elements", at=real, cache=huge)


OP = tensor_op(
    "paged_attention",
    "attention to keys and values in the pages of a cache",
    grids,
    axes=axes,
    requires=requires,
    params={
        **shared.PARAMS,
        "keys": Param(128, in_operands=True),
        "page_size": Param(16, in_operands=True),
        "pages": Param(0, in_operands=True),
        "sequences": Param(0, in_operands=True),
        "filling": Param(_FILLINGS[0], _FILLINGS[1:], data_only=True, look_alike=_FILLINGS),
        "order": Param(_ORDERS[0], _ORDERS[1:], data_only=True, look_alike=_ORDERS),
        **UNREAD,
    },
    inputs=inputs,
    options=shared.options,
    traits=shared.TRAITS,
    kinds=KINDS,
    dtypes=FLOATS,
    operands=["q", "k", "v", "table", "k_lengths", "q_starts"],
    variants=["jax+cudnn", "flex"],
    has_gradient=False,
    fitted=shared.fitted,
)
