"""What reductions over axes and over segments have in common."""

from typing import Any

import numpy as np


def identity(combine: np.ufunc, dtype: np.dtype[Any]) -> Any:
    """The value that leaves any other unchanged when the two are combined."""
    if combine.identity is not None:
        return combine.identity
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if combine is np.maximum else np.iinfo(dtype).max
    return -np.inf if combine is np.maximum else np.inf


def average(total: Any, count: Any) -> Any:
    """Integers round towards zero, as in C."""
    if total.dtype.kind in "iu":
        return (total - np.fmod(total, count)) // count
    return total / count
