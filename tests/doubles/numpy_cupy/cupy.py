"""NumPy and SciPy under CuPy's names, so that watching and auditing CuPy can be tried with no GPU."""

import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import scipy.linalg
import scipy.ndimage
import scipy.signal
import scipy.special


class ndarray(np.ndarray):
    @property
    def data(self):
        return SimpleNamespace(ptr=self.ctypes.data)


def _copied(name, source, **more):
    """A module of its own, so that a name which is replaced here stays as it was in NumPy."""
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update({key: value for key, value in vars(source).items() if key[0] != "_"}, **more)
    return module


_copied(
    "cupy",
    np,
    ndarray=ndarray,
    asarray=lambda x: np.asarray(x).view(ndarray),
    asnumpy=np.array,
    cuda=SimpleNamespace(runtime=None, get_current_stream=lambda: SimpleNamespace(is_capturing=lambda: False)),
    linalg=_copied("cupy.linalg", np.linalg),
    fft=_copied("cupy.fft", np.fft),
)
_parts = {
    name: _copied(f"cupyx.scipy.{name}", getattr(scipy, name)) for name in ("linalg", "ndimage", "signal", "special")
}
_copied(
    "cupyx",
    SimpleNamespace(rsqrt=lambda x: 1 / np.sqrt(x)),
    scipy=_copied("cupyx.scipy", SimpleNamespace(**_parts)),
    linalg=_copied("cupyx.linalg", SimpleNamespace(cho_solve=scipy.linalg.cho_solve)),
)
