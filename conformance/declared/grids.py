"""The cases of a declared op, and why each is there."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

from conformance.case.grid import Grid, Point, cycle, grid, pairs
from conformance.case.params import Shape, spell
from conformance.declared.declaration import Declaration
from conformance.declared.operands import EVERY, FILLS, KINDS
from conformance.declared.probe import NUMPY, Probe

#: Vectors hold 4 or 8 elements, warps 32 or 64, and tiles and blocks up to 4,096.
_WIDTHS = (4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096)
_PRIMES = (97, 389, 1531)
#: Hidden sizes, vocabularies, and one more than a launch's second axis takes.
_OF_MODELS = (768, 1536, 5120, 8192, 11008, 32000, 50257, 65537)
_LENGTHS = sorted({1, 2, *(width + step for width in _WIDTHS for step in (-1, 0, 1)), *_PRIMES, *_OF_MODELS})
#: For all axes at once: less than a tile, and one or several with a part of another.
_TOGETHER = (1, 16, 35, 129, 264)
#: In elements of the largest array: of a case in `standard`, of one in `full`, and of those that vary something else.
_MOST, _MOST_IN_FULL, _USUAL = 1 << 20, 1 << 24, 6000
#: A NumPy function's gradient is found by differences, element by element.
_MOST_FOR_DIFFERENCES = 200
_LAYOUTS = ("transposed", "strided", "offset", "unaligned")
_DERIVATIVES = ("none", "reverse")


class Grids:
    def __init__(self, declaration: Declaration, probe: Probe) -> None:
        self.declaration, self.probe, self.axes = declaration, probe, declaration.named_axes
        count = len(self.axes.names)
        side = min(_USUAL ** (1 / max(sum(probe.powers), 1)), 100)
        # Axes of unlike lengths show one that is taken for another. Round ones get a kernel's vectorized code.
        self.odd = self.axes.fitted(tuple((max(int(side) - count, 1) | 1) + 2 * at for at in range(count)))
        power = 1 << round(math.log2(max(side, 2)))
        self.round = self.axes.fitted(tuple(max(power, 16) if at == count - 1 else power for at in range(count)))
        self.least = self.axes.fitted(tuple(itertools.islice(itertools.cycle((3, 5, 2)), count)))

    def __iter__(self) -> Iterator[Grid]:
        dtypes, usual = self.declaration.dtype_names, self._points([self.odd, self.round])
        plain = {"kind": "normal", "dtype": cycle(dtypes)}
        yield grid("smoke", "each dtype", kind="normal", dtype=dtypes, shapes=usual)
        if lengths := self._points(self._shapes(), _MOST):
            yield grid("standard", "lengths", shapes=lengths, **plain)
            yield grid("standard", "the same between guards", shapes=lengths, layout="guarded", **plain)
        if larger := self._points(self._shapes(), _MOST_IN_FULL):
            yield grid("full", "each length in each dtype", kind="normal", dtype=dtypes, shapes=larger)
        yield grid("standard", "layouts", shapes=usual, layouts=self._layouts(), **plain)
        drawn = [name.lower() for name in self.declaration.shapes if name not in self.declaration.build]
        hard = [EVERY, *drawn] if len(drawn) > 1 else [EVERY]
        yield grid("standard", "values", kind=KINDS[1:], hard=hard, dtype=dtypes, shapes=usual)
        again: list[Point] = [{"earlier": "values"}, *([{"earlier": "strides"}] if self.axes.names else [])]
        again += [] if self.declaration.writes else [{"repeat": 3}]
        yield grid("standard", "a second call", shapes=usual, again=again, **plain)
        if self.declaration.padding:
            padded = self._points([self.odd, self.round, self.least])
            yield grid("smoke", "what padding holds", kind="normal", padded=FILLS[1:], dtype=dtypes, shapes=padded)
        if gradients := [point for point in usual if point["derivative"] == "reverse"]:
            incoming = ["expanded", "transposed"]
            yield grid("standard", "the layout of a gradient", shapes=gradients, grad_layout=incoming, **plain)
        if self.probe.has_gradient and self.probe.framework == NUMPY:
            few = self._points([self.least], derivatives=["reverse"])
            yield from [grid("smoke", "gradients", kind="normal", dtype=dtypes, shapes=few)] if few else []

    def _points(
        self, shapes: Sequence[Shape], most: float = math.inf, derivatives: Sequence[str] = _DERIVATIVES
    ) -> list[Point]:
        """All values come before the gradients, so that the dtypes take turns along each."""
        return [
            {"shape": spell(shape), "derivative": derivative}
            for derivative in derivatives
            for shape in dict.fromkeys(shapes)
            if self.probe.fits(shape, most) and (derivative == "none" or self._has_gradient(shape))
        ]

    def _has_gradient(self, shape: Shape) -> bool:
        lengths = self.axes.lengths(shape)
        size = sum(math.prod(form.shape(lengths)) for form in self.declaration.forms.values())
        return self.probe.has_gradient and (self.probe.framework != NUMPY or size <= _MOST_FOR_DIFFERENCES)

    def _shapes(self) -> list[Shape]:
        """Each length of each axis beside short others; lengths for all together; and two long axes at once."""
        found: list[Shape] = []
        for at, name in enumerate(self.axes.names):
            lengths = [one for length in _LENGTHS for one in self.axes.around(name, length)]
            lengths += self.axes.allowed[name] if isinstance(self.axes.allowed.get(name), list) else []
            found += [(*self.least[:at], length, *self.least[at + 1 :]) for length in sorted(set(lengths))]
        together = pairs("standard", "", **{f"axis {at}": _TOGETHER for at in range(len(self.least))})
        found += [self._within_reach(tuple(point[key] for key in together.axes)) for point in together]
        for first, second in itertools.permutations(range(len(self.least)), 2):
            lengths = list(self.least)
            lengths[first], lengths[second] = 200, 4096
            found.append(self._within_reach(tuple(lengths)))
        return found

    def _within_reach(self, shape: Shape) -> Shape:
        """The nearest that is allowed, with its longest axes shortened until it is small enough. They stay uneven."""
        wished = list(shape)
        while not self.probe.fits(self.axes.fitted(tuple(wished)), _MOST) and max(wished, default=0) > 2:
            at = wished.index(max(wished))
            wished[at] = wished[at] // 2 + (wished[at] > 4) * (wished[at] % 2)
        return self.axes.fitted(tuple(wished))

    def _layouts(self) -> list[Point]:
        """For all operands, and for each alone, since a kernel may use one's strides for another."""
        forms = self.declaration.forms
        alone = [
            {f"{name.lower()}.layout": layout}
            for name, form in forms.items()
            for layout in ("transposed", "strided", "unaligned")
            if len(forms) > 1 and len(form.lengths) > (layout != "unaligned")
        ]
        # A named layout leaves an operand with one axis contiguous.
        stepping = [{f"{name.lower()}.strides": 2} for name, form in forms.items() if len(form.lengths) == 1]
        return [*({"layout": layout} for layout in _LAYOUTS), *alone, *stepping]
