"""Reductions and running totals along axes."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tfe.ops._checks import axis_in, require, scalar
from tfe.ops._declare import INDEX, op
from tfe.ops._reducing import average, identity
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array
from tfe.runtime.errors import InvalidArgumentError
from tfe.runtime.shapes import show

ORDERED = "realnumbertype, quantizedtype"

_LARGE = 1 << 13  # Elements from which it pays to rearrange a reduction.
_FOLD = 128  # Rows that are joined into one when they are narrow.
_SHORT = 16  # The longest rows that are quicker to reduce transposed.

REDUCTIONS = [
    Sample(rand(2, 3), 1),
    Sample(rand(2, 3, 2), [0, -1], keep_dims=True, tolerance=4),
    Sample(rand(2, 2), [1, 0], tolerance=2),
    Sample(rand(2, 3), rand(0)),
    Sample(rand(0, 3), 0),
    Sample(rand(), rand(0)),
    Sample(rand(2, 3), 2, fails=True),
    Sample(rand(2, 3), [1, -1], fails=True),
]


def reduction(name: str, types: str | None = None) -> Callable[[Any], Any]:
    """Without `types`, the op reduces booleans."""
    element, attr = ("T", f"T: {{{types}}}") if types else ("bool", "")
    return op(
        name,
        f"input: {element}; reduction_indices: Tidx",
        f"output: {element}",
        f"keep_dims: bool = false; {attr}; Tidx: {INDEX}",
        samples=REDUCTIONS,
        widen=True,
        renames={"reduction_indices": "axis"},
    )


def reduced_axes(indices: Array, rank: int) -> tuple[int, ...]:
    """The axes counted from the start. TensorFlow takes `indices` of any rank."""
    given = indices.ravel().tolist()
    axes = tuple([axis_in("reduction_indices", axis, rank) for axis in given])
    if len(axes) > 1 and len(set(axes)) < len(axes):
        raise InvalidArgumentError(f"'reduction_indices' is {show(given)}, which repeats an axis")
    return axes


def reduce(combine: np.ufunc, x: Array, axes: tuple[int, ...], dtype: Any, keep_dims: bool) -> Any:
    """`combine.reduce`, which is slow when its inner loop is over a few elements at a time."""
    if x.size >= _LARGE and len(axes) < x.ndim and x.flags.c_contiguous:
        count = math.prod(x.shape[axis] for axis in axes)
        result = None
        if max(axes) == len(axes) - 1 and count >= _FOLD and x.size // count < _FOLD:
            result = _reduce_columns(combine, x.reshape(count, -1), dtype)
        elif min(axes) == x.ndim - len(axes) and count <= _SHORT:
            result = _reduce_rows(combine, x.reshape(-1, count), dtype)
        if result is not None:
            result = result.reshape([1 if i in axes else size for i, size in enumerate(x.shape)])
            return result if keep_dims else result.squeeze(axes)
    return combine.reduce(x, axes, dtype, keepdims=keep_dims)


def _reduce_rows(combine: np.ufunc, x: Array, dtype: Any) -> Any:
    """Transposes blocks that fit in the processor's cache."""
    blocks = (x[first : first + _LARGE].T.copy() for first in range(0, len(x), _LARGE))
    return np.concatenate([combine.reduce(block, 0, dtype) for block in blocks])


def _reduce_columns(combine: np.ufunc, x: Array, dtype: Any) -> Any:
    """Takes many rows at a time, which also loses less precision than one running total."""
    whole, width = len(x) - len(x) % _FOLD, x.shape[1]
    folded = combine.reduce(x[:whole].reshape(-1, _FOLD, width), 0, dtype)
    return combine.reduce(np.concatenate([folded, x[whole:]]), 0, dtype)


def reducing(combine: np.ufunc) -> Callable[..., Any]:
    def kernel(x: Array, indices: Array, *, keep_dims: bool) -> Any:
        axes = reduced_axes(indices, x.ndim)
        if not axes:
            return x
        if not x.size:
            return combine.reduce(x, axes, keepdims=keep_dims, initial=identity(combine, x.dtype))
        return reduce(combine, x, axes, x.dtype, keep_dims)

    return kernel


reduction("Sum", "numbertype")(reducing(np.add))
reduction("Prod", "numbertype")(reducing(np.multiply))
reduction("Max", ORDERED)(reducing(np.maximum))
reduction("Min", ORDERED)(reducing(np.minimum))
reduction("All")(reducing(np.logical_and))
reduction("Any")(reducing(np.logical_or))


@reduction("Mean", "numbertype")
def mean(x: Array, indices: Array, *, keep_dims: bool) -> Any:
    """Integers are summed in 64 bits. The mean of nothing is NaN for real floats, and else 0."""
    axes = reduced_axes(indices, x.ndim)
    if not axes:
        return x
    total = reduce(np.add, x, axes, None, keep_dims)
    if not x.size:
        return total * np.nan if x.dtype.kind == "f" else total
    return average(total, x.size // total.size)


def arg_reduction(name: str, axis_types: str, output_types: str) -> Callable[[Any], Any]:
    wide = ["int32", "int64"]  # TensorFlow allows an int16 dimension, but misreads it.
    return op(
        name,
        "input: T; dimension: Tidx",
        "output: output_type",
        f"T: {{{ORDERED}, bool}}; Tidx: {{{axis_types}}} = DT_INT32;"
        f"output_type: {{{output_types}}} = DT_INT64",
        samples=[
            Sample(rand(3, 4), 1, Tidx=wide),
            Sample(rand(2, 3, 2), -2, Tidx=wide),
            Sample([0, 1, 1, 0], 0, Tidx=wide),
            Sample([np.nan, 2, 1, np.nan], 0, T="float32", Tidx=wide),
            Sample(rand(0, 3), 1, Tidx=wide),
            Sample(rand(0, 3), 0, fails=True),
        ],
        widen=True,
    )


def _searched_axis(x: Array, dimension: Array) -> int:
    axis = axis_in("dimension", scalar("dimension", dimension), x.ndim)
    require(x.shape[axis], "'input' is empty along 'dimension'")
    return axis


@arg_reduction("ArgMax", "int16, int32, int64", "int16, uint16, int32, int64")
def arg_max(x: Array, dimension: Array) -> Any:
    """The first of equals wins. NaN and -inf count as the lowest finite number."""
    axis = _searched_axis(x, dimension)
    if x.dtype.kind == "f" and not np.minimum.reduce(x, None, initial=0) > -np.inf:
        x = np.fmax(x, np.finfo(x.dtype).min)
    return x.argmax(axis)


@arg_reduction("ArgMin", "int32, int64", "int32, int64")
def arg_min(x: Array, dimension: Array) -> Any:
    """The first of equals wins. NaN and inf count as the highest finite number."""
    axis = _searched_axis(x, dimension)
    if x.dtype.kind == "f" and not np.maximum.reduce(x, None, initial=0) < np.inf:
        x = np.fmin(x, np.finfo(x.dtype).max)
    return x.argmin(axis)


def scan(name: str, combine: np.ufunc) -> None:
    @op(
        name,
        "x: T; axis: Tidx",
        "out: T",
        f"exclusive: bool = false; reverse: bool = false; T: numbertype; Tidx: {INDEX}",
        samples=[
            Sample(rand(2, 4), 1),
            Sample(rand(3, 2), 0, exclusive=True),
            Sample(rand(2, 3, 2), -2, reverse=True),
            Sample(rand(4), 0, exclusive=True, reverse=True),
            Sample(rand(0, 2), 0, exclusive=True),
            Sample(rand(2), 1, fails=True),
        ],
    )
    def kernel(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
        """Not widened, because TensorFlow rounds each step to the input's type."""
        along = axis_in("axis", scalar("axis", axis), x.ndim)
        result = np.empty(x.shape, x.dtype)
        source, target = x.swapaxes(0, along), result.swapaxes(0, along)
        if reverse:
            source, target = source[::-1], target[::-1]
        if exclusive:
            target[:1] = combine.identity
            source, target = source[:-1], target[1:]
        if source.size:
            combine.accumulate(source, 0, x.dtype, target)
        return result


scan("Cumsum", np.add)
scan("Cumprod", np.multiply)
