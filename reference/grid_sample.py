"""y = Σ hat(row − i) hat(column − j) x[i, j], where a point's coordinates run from −1 to 1 over the image."""

import numpy as np

from conformance import Answer, Array, Named

from ._separable import close

checks = close


def _hats(p: Named, coordinate: int) -> tuple[Array, Array]:
    """Each point's weights on the columns (0) or the rows (1), and their slopes in its coordinate."""
    n = p.x.shape[3 - coordinate]
    stretch = (n - 1) / 2 if p.centres == "corners" else n / 2
    at = p.grid[..., coordinate, None] * stretch + (n - 1) / 2
    inside = np.clip(at, 0, n - 1) if p.outside == "border" else at
    offset = inside - np.arange(n)
    return np.maximum(1 - abs(offset), 0), -np.sign(offset) * (abs(offset) < 1) * (inside == at) * stretch


def _sampled(x: Array, rows: Array, columns: Array) -> Array:
    return np.asarray(np.einsum("ncij,nhwij->nchw", x, rows[..., None] * columns[..., None, :], optimize=True))


def reference(p: Named) -> Answer:
    return Answer({"y": _sampled(p.x, _hats(p, 1)[0], _hats(p, 0)[0])})


def gradient(p: Named, c: Named) -> dict[str, Array]:
    (columns, across), (rows, down) = _hats(p, 0), _hats(p, 1)
    slopes = _sampled(p.x, rows, across), _sampled(p.x, down, columns)
    return {
        "x": np.einsum("nchw,nhwij->ncij", c.y, rows[..., None] * columns[..., None, :], optimize=True),
        "grid": np.stack([(c.y * slope).sum(1) for slope in slopes], -1),
    }
