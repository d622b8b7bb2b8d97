"""Stands in for `python -c`, with a real torch whose CPU claims to be an AMD card, and fails as old ROCm builds do.

With DOUBLE_HEALTHY set, it only claims to be one.
"""

import functools
import os
import sys
from types import SimpleNamespace

import torch
from torch.nn import functional

torch.__version__, torch.version.hip = "2.9.1+rocm7.14", "7.14.0"
_card = SimpleNamespace(name="AMD Instinct MI300X", gcnArchName="gfx942", total_memory=2**37)
vars(torch.cuda).update(
    is_available=lambda: True,
    device_count=lambda: 1,
    set_device=lambda index: None,
    get_device_properties=lambda index: _card,
    synchronize=lambda index=None: None,
    empty_cache=lambda: None,
    mem_get_info=lambda: (2**33, 2**37),
    has_magma=False,
)
_to, _interpolate = torch.Tensor.to, functional.interpolate
_device = torch.Tensor.device


def device(self):
    """torch's own Python code is told the truth."""
    return torch.device("cuda:0") if "conformance" in sys._getframe(1).f_globals["__name__"] else _device.__get__(self)


def real(place):
    return "cpu" if str(place) == "cuda:0" else place


def on_the_cpu(make):
    return lambda *arguments, device=None, **options: make(*arguments, device=real(device), **options)


torch.Tensor.device = property(device)
torch.Tensor.to = lambda self, *arguments, **options: _to(self, *map(real, arguments), **options)
for name in ("arange", "linspace", "eye"):
    setattr(torch, name, on_the_cpu(getattr(torch, name)))


def lstsq(a, *rest, **options):
    raise RuntimeError("only overdetermined systems" if a.shape[-2] < a.shape[-1] else "MAGMA library not found")


def interpolate(x, size, *rest, **options):
    if x.ndim == 4 and size[0] > 65535:
        raise RuntimeError("input tensor has spatial dimension larger than the kernel capacity")
    return _interpolate(x, size, *rest, **options)


if os.environ.get("DOUBLE_HEALTHY"):
    torch.linalg.lstsq = functools.partial(torch.linalg.lstsq, driver="gelsd")
else:
    torch.linalg.lstsq, functional.interpolate = lstsq, interpolate
exec(sys.argv[2])
