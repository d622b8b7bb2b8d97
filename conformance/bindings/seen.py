"""What a suite's `cases/bindings/FRAMEWORK.py` works with.

Its `FUNCTIONS` has, for each public name, a binding: a function with the same arguments.
That gets a `Seen` for each array and a name for each dtype, and gives a `Call`, or None if the call computes
nothing. An argument that it does not name makes it decline.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from conformance.case.params import Shape
from conformance.dtypes import Array


class NotCovered(Exception):
    """No op is like this call. The text says what the call has that the op lacks."""


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise NotCovered(otherwise)


@dataclass(frozen=True)
class Seen:
    """An array. `watch` sees none of its `values`.

    `strides` and `offset` count elements, and no strides mean a dense array.
    """

    shape: Shape
    dtype: str
    needs_gradient: bool = False
    strides: Shape | None = None
    offset: int = 0
    conjugated: bool = False
    #: A scalar that takes the dtype of the arrays beside it.
    weak: bool = False
    #: Whether `dtype` is the one that the function converts the values to, and not their own.
    is_converted: bool = field(default=False, compare=False, repr=False)
    values: Array | None = field(default=None, compare=False, repr=False)
    #: How `permuted` and `lifted` have arranged it, step by step.
    steps: tuple[Callable[[Seen], Seen], ...] = field(default=(), compare=False, repr=False)

    @staticmethod
    def of(values: Any, dtype: str = "") -> Seen:
        array = np.asarray(values)
        return Seen(array.shape, dtype or array.dtype.name, values=array)

    @property
    def array(self) -> Array:
        """Only for functions that `Call.with_data` and `Call.giving` get."""
        assert self.values is not None
        return self.values.reshape(self.shape)

    def mapped(self, function: Callable[[Array], Any]) -> Seen:
        """Other values of the same dtype."""
        return Seen.of(function(self.array), self.dtype)

    def to(self, dtype: str) -> Seen:
        return replace(self, dtype=dtype, is_converted=self.is_converted or dtype != self.dtype)

    def reshaped(self, shape: Sequence[int]) -> Seen:
        return replace(self, shape=tuple(shape), strides=None)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def permuted(self, order: Sequence[int]) -> Seen:
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in order),
            strides=self.strides and tuple(self.strides[axis] for axis in order),
            values=None if self.values is None else self.array.transpose(order),
            steps=(*self.steps, lambda y: y.permuted(order)),
        )

    def swapped(self) -> Seen:
        """With its last two axes exchanged."""
        return self.permuted([*range(self.ndim - 2), self.ndim - 1, self.ndim - 2])

    def lifted(self, ndim: int) -> Seen:
        """With leading axes of length 1, so that it has at least so many."""
        more = (1,) * (ndim - self.ndim)
        steps = (*self.steps, lambda y: y.lifted(y.ndim + len(more)))
        return replace(self, shape=more + self.shape, strides=self.strides and more + self.strides, steps=steps)

    def arranged_like(self, other: Seen) -> Seen:
        arranged = self
        for step in other.steps:
            arranged = step(arranged)
        return arranged


@dataclass(frozen=True)
class Sparse:
    """`stored` is the framework's word for the format, in lower case."""

    shape: Shape
    dtype: str
    stored: str
    entries: int


@dataclass(frozen=True)
class Other:
    """Anything else: a function by its name, and an object by that of its type."""

    what: str


Outputs = Sequence["Seen | None"]


@dataclass(frozen=True)
class Call:
    """An op, its operands by name, and its parameters, among which may be `shape` and `dtype`.

    An operand is a `Seen`, a number, or None if it is left out. `usual` has the shapes that the parameters give
    operands, so that an id names only those that differ. The methods set the other fields. A call has two uses: `watch`
    writes a case like it, and `assert_correct` judges its very problem.
    """

    op: str
    operands: Mapping[str, Any]
    params: Mapping[str, Any] = field(default_factory=dict)
    usual: Mapping[str, Sequence[int]] = field(default_factory=dict)
    #: In what the case is not the call, and why there is no case at all.
    differs: tuple[str, ...] = ()
    uncovered: str = ""
    #: In what the op's problem is not the call, so that it cannot be judged.
    inexact: tuple[str, ...] = ()
    #: Whether `dtype` is only the framework's usual default, which a program can change.
    has_default_dtype: bool = False
    options: Mapping[str, Any] = field(default_factory=dict)
    data: Callable[[], Mapping[str, Any]] = dict
    outputs: Callable[..., Outputs] = lambda *outputs: outputs
    exactly: Call | None = None
    #: Of a backward op: the gradient in the op's output, and the operands whose gradients are its results, in order.
    seed: Seen | None = None
    wrt: tuple[str, ...] = ()
    #: Operands that no case has, for the reference alone, such as what the forward pass kept.
    more: Callable[[], Mapping[str, Seen | None]] = dict

    def but_for(self, what: str, condition: object = True) -> Call:
        """The call has something that the op lacks."""
        return self.case_lacks(what, condition).problem_lacks(what, condition)

    def case_lacks(self, what: str, condition: object = True) -> Call:
        """The call has something that the reference takes, but no id can say."""
        return replace(self, differs=(*self.differs, what)) if condition else self

    def problem_lacks(self, what: str, condition: object = True) -> Call:
        """A case runs the same kernel, but the op does not give the call's result."""
        return replace(self, inexact=(*self.inexact, what)) if condition else self

    def without_case(self, why: str, condition: object = True) -> Call:
        return replace(self, uncovered=self.uncovered or why) if condition else self

    def with_options(self, **options: Any) -> Call:
        """For the reference, in place of those that follow from the parameters."""
        return replace(self, options={**self.options, **options})

    def with_data(self, data: Callable[[], Mapping[str, Any]]) -> Call:
        """`data` gives operands for the problem alone. It is called only if there are values, and may `need` some."""
        return replace(self, data=lambda: {**self.data(), **data()})

    def with_more(self, more: Callable[[], Mapping[str, Seen | None]]) -> Call:
        return replace(self, more=lambda: {**self.more(), **more()})

    def backward(self, seed: Seen, *wrt: str) -> Call:
        """For the function that gives this call's gradients."""
        operands = {
            name: replace(x, needs_gradient=True) if name in wrt and x else x for name, x in self.operands.items()
        }
        return replace(self, operands=operands, seed=seed, wrt=wrt)

    def giving(self, outputs: Callable[..., Outputs]) -> Call:
        """`outputs` gets the function's results, and gives those that the call so far expects. None is not judged."""
        return replace(self, outputs=lambda *results: self.outputs(*outputs(*results)))

    def giving_each(self, change: Callable[[Seen], Seen]) -> Call:
        return self.giving(lambda *results: [y and change(y) for y in results])

    def like(self, x: Seen) -> Call:
        """For a result whose axes are in the order that x had before it was arranged for the op."""
        return self.giving_each(lambda y: y.arranged_like(x))

    def judged_as(self, exactly: Call) -> Call:
        """For a call whose case is of another op, or has other operands."""
        return replace(self, exactly=exactly)
