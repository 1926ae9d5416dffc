"""Grouped convolution and its two gradients, on channels-last images whose shapes are checked.

A filter is [*taps, input channels of one group, output channels]. A depthwise convolution is one
with a group for each input channel, where matrix products would be too thin to pay.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfe.ops._windows import Axes, each_tap, output_shape, patches
from tfe.runtime.dtypes import Array

# Patches are copied out about this many bytes at a time, to be in the cache still for BLAS.
_BLOCK_BYTES = 1 << 20


def convolve(image: Array, filters: Array, axes: Axes) -> Array:
    depth, channels = filters.shape[-2:]
    shape = output_shape(len(image), axes, channels)
    if not (image.size and filters.size and all(shape)):
        return np.zeros(shape, image.dtype)
    groups = image.shape[-1] // depth
    if _is_depthwise(groups, depth, axes):
        return _depthwise(patches(_repeat(image, channels), axes), filters[:, :, 0])
    if groups == 1 and _is_pointwise(axes):
        product: Array = image.reshape(-1, depth) @ filters.reshape(depth, channels)
        return product.reshape(shape)
    result = np.empty(shape, image.dtype)
    weights = _by_group(filters, groups)
    for block, rows in _patch_blocks(image, axes, groups, channels):
        np.matmul(rows, weights, out=_by_group(result[block], groups))
    return result


def filter_gradient(image: Array, shape: tuple[int, ...], grad: Array, axes: Axes) -> Array:
    result = np.zeros(shape, grad.dtype)
    if not (image.size and grad.size and result.size):
        return result
    depth, channels = shape[-2:]
    groups = image.shape[-1] // depth
    if _is_depthwise(groups, depth, axes):
        view = patches(_repeat(image, channels), axes)
        for tap in np.ndindex(shape[:2]):
            # Summing in two stages keeps the rounding error small.
            result[tap] = np.einsum("nhwc,nhwc->wc", view[:, :, :, *tap], grad).sum(0)
        return result
    total = _by_group(result, groups)
    for block, rows in _patch_blocks(image, axes, groups, channels):
        total += rows.swapaxes(1, 2) @ _by_group(grad[block], groups)
    return result


def input_gradient(shape: tuple[int, ...], filters: Array, grad: Array, axes: Axes) -> Array:
    result = np.zeros(shape, grad.dtype)
    if not (filters.size and grad.size and result.size):
        return result
    groups = shape[-1] // filters.shape[-2]
    taps = list(each_tap(axes))
    count = max(1, _BLOCK_BYTES // max(result[0].nbytes, grad[0].nbytes))
    for start in range(0, len(grad), count):
        images, grads = result[start : start + count], grad[start : start + count]
        grads = np.ascontiguousarray(grads)
        for tap, windows, positions in taps:
            images[positions] += _through_tap(grads, filters[tap], groups)[windows]
    return result


def _through_tap(grad: Array, weights: Array, groups: int) -> Array:
    """What each window passes back to the input channels under one tap."""
    depth, channels = weights.shape
    if depth == 1 and channels == groups:
        product: Array = grad * weights[0]
        return product
    result = np.empty((*grad.shape[:-1], groups * depth), grad.dtype)
    transposed = _by_group(weights, groups).swapaxes(1, 2)
    np.matmul(_by_group(grad, groups), transposed, out=_by_group(result, groups))
    return result


def _is_depthwise(groups: int, depth: int, axes: Axes) -> bool:
    return groups > 1 and depth == 1 and len(axes) == 2


def _is_pointwise(axes: Axes) -> bool:
    return all(a.taps == a.stride == 1 and a.windows == a.size for a in axes)


def _repeat(image: Array, channels: int) -> Array:
    """Gives each output channel of a depthwise convolution an input channel of its own."""
    return image if image.shape[-1] == channels else image.repeat(channels // image.shape[-1], -1)


def _depthwise(view: Array, weights: Array) -> Array:
    batch, height, width, rows, columns, channels = view.shape
    result = np.empty((batch, height, width, channels), view.dtype)
    if view.strides[2] == channels * view.itemsize:
        # Neighbouring windows are adjacent, so einsum's inner loop can run over a whole row.
        lines = view.transpose(0, 1, 3, 4, 2, 5).reshape(batch, height, rows, columns, -1)
        out = result.reshape(batch, height, -1)
        np.einsum("nhijc,ijc->nhc", lines, np.tile(weights, width), out=out)
    else:
        np.einsum("nhwijc,ijc->nhwc", view, weights, out=result)
    return result


def _by_group(array: Array, groups: int) -> Array:
    """[..., channels] as [groups, rows, channels of a group]: a view, if it is contiguous."""
    return array.reshape(-1, groups, array.shape[-1] // groups).swapaxes(0, 1)


def _patch_blocks(
    image: Array, axes: Axes, groups: int, channels: int
) -> Iterator[tuple[tuple[Any, ...], Array]]:
    """Indices of blocks of the output, each with its patches as [groups, windows, patch]."""
    view = patches(image, axes)
    leading = view.shape[: len(axes) + 1]
    patch = math.prod(view.shape[len(leading) :])
    view = np.moveaxis(view.reshape(*view.shape[:-1], groups, -1), -2, len(leading))
    # BLAS repacks the filter for each block, so a large filter needs more rows than fit the cache.
    limit = max(1, _BLOCK_BYTES // (patch * image.itemsize), min(4 * channels, 1024))
    for block in _blocks(leading, limit):
        rows = np.ascontiguousarray(view[block])
        yield block, rows.reshape(-1, groups, patch // groups).swapaxes(0, 1)


def _blocks(shape: tuple[int, ...], limit: int) -> Iterator[tuple[Any, ...]]:
    """Indices that cut an array into contiguous, even blocks of at most `limit` elements."""
    dim = next(d for d in range(len(shape)) if math.prod(shape[d + 1 :]) <= limit)
    pieces = math.ceil(shape[dim] / (limit // math.prod(shape[dim + 1 :])))
    step = math.ceil(shape[dim] / pieces)
    for outer in np.ndindex(shape[:dim]):
        for start in range(0, shape[dim], step):
            yield (*outer, slice(start, start + step))
