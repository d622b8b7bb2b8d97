"""Judging one aten call whose result a test has made, or spoilt."""

import torch
from torch.utils._pytree import tree_leaves

from conformance.audit.judging import State, prepare

aten = torch.ops.aten


def drawn(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def judged(op, *args, spoil=lambda result: None, kernel=None, **kwargs):
    """`kernel` stands in for the op's own. `spoil` may change the result in place."""
    pending = prepare(op, args, kwargs)
    result = (kernel or op)(*args, **kwargs)
    spoil(result)
    return pending.judge(result)


def assert_judges_each_output(op, *args, outputs=None, kernel=None, **kwargs):
    """The sound result is right. A quarter too much in any output is wrong, and so is one NaN, which is named."""
    pending = prepare(op, args, kwargs)
    result = (kernel or op)(*args, **kwargs)
    sound = pending.judge(result)
    assert sound.state is State.RIGHT, sound
    leaves = tree_leaves(result)
    for y in leaves if outputs is None else [leaves[at] for at in outputs]:
        old, place = y.clone(), [size * 2 // 3 for size in y.shape]
        y *= 1.25
        assert pending.judge(result).state is State.WRONG
        y.copy_(old)[tuple(place)] = torch.nan
        found = pending.judge(result)
        assert found.state is State.WRONG
        assert f"{place} is {'(' * y.is_complex()}nan" in found.worst
        y.copy_(old)
    return sound
