"""Poisoned memory and guard zones, as a user's own process gets them from a backend."""

import numpy as np
import pytest

from conformance.inputs import layouts
from conformance.worker.backends.scipy.backend import SciPy
from conformance.worker.messages import Placement

torch = pytest.importorskip("torch")

from conformance.worker.backends.torch.backend import Torch  # noqa: E402
from conformance.worker.backends.torch.poison import poisoned_empty  # noqa: E402

BACKEND = Torch.as_found("cpu")
LARGE = 1 << 24  # As float32, too large for malloc to keep, so the kernel gives zeros.


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_new_memory_holds_nan_even_where_it_was_just_freed(dtype):
    with BACKEND.poisoned():
        for length in (1, 7, 64, 64, 64, 5000, 5000, 1 << 20):
            block = torch.empty(length, dtype=getattr(torch, dtype))
            assert block.isnan().all()
            block.zero_()


def test_small_blocks_hold_nan_in_a_heap_that_is_much_used():
    """glibc now and then hands one out from a thread's cache, which it does not fill."""
    rng, kept = np.random.default_rng(0), []
    with BACKEND.poisoned():
        for length in rng.integers(1, 100, 20_000):
            kept.append(block := torch.empty(length, dtype=torch.float64))
            assert block.isnan().all()
            block.zero_()
            if len(kept) > 400:
                kept = [one for one in kept if rng.random() < 0.5]


def test_poison_ends_with_the_outermost_block_even_after_an_error():
    with pytest.raises(KeyError), BACKEND.poisoned():
        with Torch.as_found("cpu").poisoned():
            pass
        assert torch.empty(LARGE)[-1].isnan()
        raise KeyError
    assert torch.empty(LARGE)[-1] == 0


def test_empty_is_poisoned_without_malloc_in_a_backward_pass_and_inside_an_op():
    class Forgetful(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x.clone())
        backward = staticmethod(lambda context, seed: torch.empty_like(seed))

    x = torch.ones(3, 5, requires_grad=True)
    with poisoned_empty("CPU"):
        Forgetful.apply(x).sum().backward()
        assert x.grad.isnan().all()
        assert x.new_empty_strided((2, 2), (1, 2)).isnan().all()
        assert torch.equal(torch.vmap(lambda row: row.flip(0).cumsum(0))(x)[0], torch.arange(1.0, 6))
    assert torch.empty(LARGE)[-1] == 0


def test_a_backend_that_cannot_poison_says_so():
    backend = SciPy.as_found("cpu")
    with backend.poisoned():
        assert np.empty(LARGE, np.float32)[-1] == 0
    assert BACKEND.can_poison and not backend.can_poison


def guarded(layout, dtype="float32", shape=(3, 4)):
    values = np.arange(np.prod(shape, dtype=int), dtype="float32").reshape(shape)
    tensor = BACKEND.upload(values[:1].repeat(3, 0) if layout == "expanded" else values, dtype)
    placement = Placement("x", dtype, layout, *layouts.named(layout, shape))
    return BACKEND.guard(tensor, placement), BACKEND.arrange(tensor, placement)


def beside(tensor, place):
    return tensor.as_strided((), (), tensor.storage_offset() + place)


@pytest.mark.parametrize("layout", ["contiguous", "transposed", "strided", "unaligned", "expanded", "conjugated"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64", "complex64"])
def test_guards_keep_the_values_the_layout_and_the_alignment(layout, dtype):
    one, plain = guarded(layout, dtype)
    assert torch.equal(one.tensor, plain)
    assert (one.tensor.stride(), one.tensor.data_ptr() % 64) == (plain.stride(), plain.data_ptr() % 64)
    assert one.tensor.is_conj() == plain.is_conj()
    assert beside(one.tensor, -1).isnan() and one.written() == ""
    beside(one.tensor, -1).mul_(2)
    assert one.written() == "1 element outside x was written: 1 before its first element"


def test_a_write_is_located_and_one_inside_the_operand_is_none():
    one, _ = guarded("strided", "int64")
    one.tensor.zero_()
    assert one.written() == ""
    beside(one.tensor, 1).fill_(1)
    beside(one.tensor, one.zones.span + 2).zero_()
    assert one.written() == (
        "2 elements outside x were written: from a gap 1 after its first element to 3 after its last element"
    )


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_guards_take_an_operand_with_no_axis_or_no_element(shape):
    one, plain = guarded("contiguous", shape=shape)
    assert torch.equal(one.tensor, plain) and one.written() == ""
