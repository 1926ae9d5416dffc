"""The loops that NumPy lacks or is slow at. Those from libm return float64."""

from collections.abc import Callable, Sequence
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


def _floats(array: Array) -> Any:
    return ffi.from_buffer("float[]", np.ascontiguousarray(array))


def exp(x: Array, out: Array | None = None) -> Any:
    """Small arrays take the same loop, as NumPy's float32 one has twice its error."""
    if x.dtype != np.float32:
        return np.exp(x, out)
    result = np.empty(x.shape, x.dtype) if out is None else out
    lib.tfe_exp(_floats(x), ffi.from_buffer("float[]", result), x.size)
    return result


def depthwise(
    images: Array, weights: Array, result: Array, axes: Sequence[tuple[int, ...]]
) -> Callable[[slice], None]:
    """A function that fills some rows of the result, counted across the batch."""
    arguments = _floats(images), _floats(weights), _floats(result), ffi.new("Slide[]", [*axes])
    return lambda rows: lib.tfe_depthwise(*arguments, images.shape[-1], rows.start, rows.stop)
