"""Ops on images and other tensors in CuPy."""

import cupy
from cupyx.scipy import ndimage, special

from ._ndimage import declare

declare(cupy, ndimage, special, cupy.fft)
