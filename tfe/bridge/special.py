"""The special functions that NumPy lacks. They come from libm, and return float64."""

from typing import Any

import numpy as np

from tfe.bridge.library import ffi, lib
from tfe.runtime.dtypes import Array


def _apply(function: Any, x: Array) -> Array:
    values = np.array(x, np.float64, order="C")
    function(ffi.from_buffer("double[]", values.reshape(-1)), values.size)
    return values


def erf(x: Array) -> Array:
    return _apply(lib.tfe_erf, x)


def erfc(x: Array) -> Array:
    return _apply(lib.tfe_erfc, x)


def lgamma(x: Array) -> Array:
    return _apply(lib.tfe_lgamma, x)
