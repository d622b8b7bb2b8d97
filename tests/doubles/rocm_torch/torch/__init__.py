"""A fake ROCm build of torch, on NumPy, with just enough for lstsq. The environment sets its behaviour."""

import os
from types import SimpleNamespace as Namespace

import numpy as np

__version__ = os.environ["DOUBLE_VERSION"]
version = Namespace(cuda=None, hip="6.4.43482-0f2d60242")
__config__ = Namespace(show=lambda: "")
float32, float64, bfloat16 = "float32", "float64", "bfloat16"
_card = Namespace(name="AMD Instinct MI300X", gcnArchName="gfx942:sramecc+:xnack-", total_memory=2**37)
cuda = Namespace(
    is_available=lambda: True,
    device_count=lambda: 2,
    set_device=lambda index: setattr(Tensor, "device", f"cuda:{index}"),
    get_device_properties=lambda index: _card,
    synchronize=lambda index=None: None,
    mem_get_info=lambda: (2**36, 2**37),
    has_magma=False,
)
backends = Namespace(
    cuda=Namespace(matmul=Namespace(), preferred_linalg_library=lambda name=None: "default"), cudnn=Namespace()
)


class Tensor(np.ndarray):
    device = None

    def to(self, device, dtype=None, copy=False):
        return self.astype(dtype or self.dtype)

    def detach(self):
        return self

    resolve_conj = resolve_neg = detach

    def numpy(self):
        return np.asarray(self)


def from_numpy(array):
    return array.view(Tensor)


def _lstsq(a, b, rcond=None, driver=None):
    symptom = os.environ["DOUBLE_SYMPTOM"] if a.shape[-2] < a.shape[-1] else "none"
    if symptom not in ("none", "zeros"):
        raise RuntimeError(symptom)
    return Namespace(solution=np.linalg.pinv(a) @ b * (symptom == "none"))


linalg = Namespace(lstsq=_lstsq)
