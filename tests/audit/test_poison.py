"""`poison=True`: memory that nothing wrote is named only if it gets out."""

import io

import pytest
import torch

from conformance.testing import audit
from tests.audit.planted import line_with
from tests.audit.test_ops import failure_of


def half_filled():
    cache = torch.empty(4, 3)  # the allocation
    cache[:2] = 1.0
    return cache


def trains_on_it(cache):
    weight = torch.nn.Parameter(torch.ones(3))
    (cache * weight).sum().backward()
    torch.optim.SGD([weight], 0.1).step()


kept = []


@pytest.mark.parametrize(
    ("use", "how"),
    [
        (lambda cache: (cache * 0).sum().item(), "takes out"),
        (lambda cache: cache.numpy(), "takes out"),
        (lambda cache: str(cache + 1), "prints"),
        (lambda cache: torch.save(cache, io.BytesIO()), "saves"),
        (trains_on_it, "keeps in a parameter"),
        (lambda cache: kept.append(cache.sum(0)), "keeps to its end"),
    ],
)
def test_the_line_that_allocated_it_is_named(use, how):
    finding, _ = failure_of(lambda: use(half_filled()), poison=True)
    assert (finding.kind, finding.call) == ("unwritten", "aten.empty(4x3 float32)")
    assert finding.line.endswith(line_with("the allocation", __file__)) and how in finding.explanation


def test_poison_that_is_masked_overwritten_or_only_set_aside_passes():
    with audit(poison=True) as report:
        cache, other = half_filled(), half_filled()
        used = cache[:2].sum().item(), torch.where(torch.arange(4)[:, None] < 2, cache * 2, 0).sum().item()
        other[2:] = torch.nan
        other.tolist(), torch.nn.Linear(2, 2)(torch.ones(2)).tolist()
        assert cache[3].isnan().all()
    assert (used, report.findings, "numpy" in vars(torch.Tensor)) == ((6, 12), [], False)


def test_it_is_not_the_default():
    with audit() as report:
        half_filled().numpy(), torch.ones(2).exp()
    assert report.status == 0
