"""Formulas, written as if over NumPy's arrays, and kept as terms for a kernel to work out."""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from hearthcast.stream.features.reading import Reading


class Op(IntEnum):
    CONSTANT = auto()
    NUMBERS = auto()
    FLAGS = auto()
    GIVEN = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    MAXIMUM = auto()
    MINIMUM = auto()
    BELOW = auto()
    AT_MOST = auto()
    EQUAL = auto()
    ROOT = auto()
    LOG = auto()
    OR_ZERO = auto()
    TOTAL = auto()
    HIGHEST = auto()
    SPREAD = auto()
    REPEATED = auto()
    RESULT = auto()


_OPS = {
    np.add: Op.ADD,
    np.subtract: Op.SUBTRACT,
    np.multiply: Op.MULTIPLY,
    np.bitwise_and: Op.MULTIPLY,
    np.divide: Op.DIVIDE,
    np.maximum: Op.MAXIMUM,
    np.minimum: Op.MINIMUM,
    np.less: Op.BELOW,
    np.less_equal: Op.AT_MOST,
    np.equal: Op.EQUAL,
    np.sqrt: Op.ROOT,
    np.log: Op.LOG,
}
_MIRRORED = {np.greater: np.less, np.greater_equal: np.less_equal}

Values = Any
"""A term. NumPy's type hints do not know that its functions keep one."""


class Term(NDArrayOperatorsMixin):
    """A 64-bit float for each state, or for each card of a zone. Flags are 0 and 1."""

    def __init__(self, op: Op, zone: str | None, *inputs: "Term", detail: Any = None) -> None:
        self.op, self.zone, self.inputs, self.detail = op, zone, inputs, detail

    def __array_ufunc__(self, function: np.ufunc, method: str, *inputs: Any, **options: Any) -> Values:
        if function in _MIRRORED:
            function, inputs = _MIRRORED[function], inputs[::-1]
        terms = [one if isinstance(one, Term) else constant(one, self.zone) for one in inputs]
        if function not in _OPS or method != "__call__" or options or any(term.zone != self.zone for term in terms):
            return NotImplemented
        return Term(_OPS[function], self.zone, *terms)

    def __bool__(self) -> bool:
        raise TypeError("a term has no value yet")

    def clip(self, low: float, high: float) -> Values:
        values: Values = self
        return np.minimum(np.maximum(values, low), high)

    def or_zero(self) -> Values:
        """In place of NaN."""
        return Term(Op.OR_ZERO, self.zone, self)


def constant(value: float, zone: str | None) -> Values:
    return Term(Op.CONSTANT, zone, detail=float(value))


def given(find: Callable[[Reading], NDArray[Any]], zone: str | None = None) -> Values:
    """Values that Python finds. A 32-bit float must hold them."""
    return Term(Op.GIVEN, zone, detail=find)
