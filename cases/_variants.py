"""Each framework's own choice of driver. The calls act on these."""

from conformance import Variant

VARIANTS = [
    *(
        Variant("torch", driver, f"lstsq with driver={driver!r}", ["lstsq"], "driver")
        for driver in ("gels", "gelsy", "gelsd", "gelss")
    ),
    *(
        Variant("torch", driver, f"SVD with driver={driver!r}", ["svd", "svdvals"], "driver", gpu_only=True)
        for driver in ("gesvd", "gesvdj", "gesvda")
    ),
    Variant("tensorflow", "nofast", "lstsq with fast=False", ["lstsq"]),
]
