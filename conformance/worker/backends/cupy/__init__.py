"""CuPy on CUDA or ROCm."""

from __future__ import annotations

from collections.abc import Sequence

from conformance.worker.framework import Framework, Spelling

#: The errors that make a case `unsupported`, for the backend and for reproducers.
LACKS = r"Wrong type \(.*\) of arguments for \w+|cupy\.\w+\.at only supports .*"
_POISON = """\
def poisoned(size, allocate=cupy.cuda.get_allocator()):
    (block := allocate(size)).memset_async(255, size, cupy.cuda.get_current_stream())
    return block
cupy.cuda.set_allocator(poisoned)"""


def _script(device: str, index: int, variants: Sequence[str]) -> Spelling:
    setup = [
        "import cupy, cupyx",
        f"print('CuPy', cupy.__version__, 'on', cupy.cuda.runtime.getDeviceProperties({index})['name'].decode())",
    ]
    if index:
        setup.append(f"cupy.cuda.Device({index}).use()")
    setup.append("cupyx.seterr(linalg='raise')")
    return Spelling(
        setup,
        upload="cupy.array({0})",
        download="{0}.get()",
        to_bfloat16="{0}.astype(__import__('ml_dtypes').bfloat16)",
        arrays="cupy",
        strided="cupy.lib.stride_tricks.as_strided({buffer}[{offset}:], {shape}, {byte_strides})",
        wait="cupy.cuda.Device().synchronize()",
        poison=_POISON,
        refusals=["LinAlgError"],
        dtype="{0}.dtype.name",
        elsewhere=f"not isinstance({{0}}, cupy.ndarray) or {{0}}.device.id != {index}",
        lacks=LACKS,
    )


FRAMEWORK = Framework(
    "cupy",
    rank=1,
    script=_script,
    devices=[("gpu", ("cuda", "rocm"))],
    components=["hip"],
    compiles=True,
    caches={"CUPY_CACHE_DIR": "{kept}"},
)
