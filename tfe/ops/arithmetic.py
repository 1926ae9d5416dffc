"""Elementwise arithmetic on two inputs, which broadcast."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfe.ops._checks import require
from tfe.ops._declare import COMPLEX, FLOATS, INTEGERS, op
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array

NUMBERS = f"{FLOATS}, {INTEGERS}, {COMPLEX}"

PAIRS = [
    Sample(rand(2, 3), rand(2, 3, low=1)),
    Sample(rand(2, 1, 3), rand(4, 1, low=1)),
    Sample(3, 2),
    Sample(rand(0, 3), rand(3, low=1)),
    Sample(rand(2), rand(3, low=1), fails=True),
]


def binary(name: str, types: str, *more: Sample) -> Callable[[Any], Any]:
    return op(name, "x: T; y: T", "z: T", f"T: {{{types}}}", samples=[*PAIRS, *more])


binary("AddV2", NUMBERS)(np.add)
binary("Sub", NUMBERS)(np.subtract)
binary("Mul", NUMBERS)(np.multiply)


@binary("Div", NUMBERS, Sample([7, -7], [-2, 2], T="int32"), Sample(1, 0, T="int32", fails=True))
def divide(x: Array, y: Array) -> Any:
    """Integers round towards zero, as in C."""
    if x.dtype.kind not in "iu":
        return np.divide(x, y)
    require(y.all() or not x.size, "integer division by zero")
    return (x - np.fmod(x, y)) // y
