"""Moving blocks of spatial positions into the batch or the depth, and back."""

import math

import numpy as np

from tfe.ops._arrays import interior, margins, padded
from tfe.ops._checks import check_rank, require, vector
from tfe.ops._declare import INDEX, op
from tfe.ops._gradients import gradient, ops
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array
from tfe.runtime.errors import InvalidArgumentError
from tfe.runtime.shapes import show

DEPTH = (
    "input: T",
    "output: T",
    "T: type; block_size: int >= 2; data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'",
)
LANES = 4  # NCHW_VECT_C is [batch, channels / LANES, height, width, LANES].


def _divide(size: int, by: int, what: str) -> int:
    if size % by:
        raise InvalidArgumentError(f"{what} is {size}, but must be a multiple of {by}")
    return size // by


def _read_blocks(x: Array, block_shape: Array) -> list[int]:
    blocks = vector("block_shape", block_shape)
    check_rank("input", x, 1 + len(blocks), math.inf)
    if min(blocks, default=1) < 1:
        raise InvalidArgumentError(f"'block_shape' is {show(blocks)}, but sizes must be positive")
    return blocks


@op(
    "SpaceToBatchND",
    "input: T; block_shape: Tblock_shape; paddings: Tpaddings",
    "output: T",
    f"T: type; Tblock_shape: {INDEX}; Tpaddings: {INDEX}",
    samples=[
        Sample(rand(2, 4, 3, 2), [2, 3], [[0, 0], [1, 2]]),
        Sample(rand(1, 3), [2], [[1, 0]]),
        Sample(rand(1, 3), [2], [[0, 0]], fails=True),
    ],
)
def space_to_batch(x: Array, block_shape: Array, paddings: Array) -> Array:
    blocks = _read_blocks(x, block_shape)
    count, rest = len(blocks), x.shape[1 + len(blocks) :]
    x = padded(x, [[0, 0], *margins("paddings", paddings, count), *[[0, 0]] * len(rest)])
    grid = [_divide(x.shape[1 + i], block, "a padded size") for i, block in enumerate(blocks)]
    spatial = [size for pair in zip(grid, blocks, strict=True) for size in pair]
    parts = x.reshape(len(x), *spatial, *rest)
    parts = np.moveaxis(parts, range(2, 2 * count + 1, 2), range(count))
    return parts.reshape(len(x) * math.prod(blocks), *grid, *rest)


gradient(
    "SpaceToBatchND",
    input=lambda g, block_shape, paddings: ops.BatchToSpaceND(g, block_shape, paddings),
    forward="linear",
)


@op(
    "BatchToSpaceND",
    "input: T; block_shape: Tblock_shape; crops: Tcrops",
    "output: T",
    f"T: type; Tblock_shape: {INDEX}; Tcrops: {INDEX}",
    samples=[
        Sample(rand(12, 2, 2, 2), [2, 3], [[0, 0], [1, 2]]),
        Sample(rand(2, 2), [2], [[1, 0]]),
        Sample(rand(3, 2), [2], [[0, 0]], fails=True),
    ],
)
def batch_to_space(x: Array, block_shape: Array, crops: Array) -> Array:
    blocks = _read_blocks(x, block_shape)
    count, rest = len(blocks), x.shape[1 + len(blocks) :]
    pairs = margins("crops", crops, count)
    batch = _divide(len(x), math.prod(blocks), "the batch size")
    spatial = [x.shape[1 + i] * block for i, block in enumerate(blocks)]
    if any(sum(pair) > size for pair, size in zip(pairs, spatial, strict=True)):
        raise InvalidArgumentError(f"'crops' is {pairs}, which is more than all of {show(spatial)}")
    parts = x.reshape(*blocks, batch, *x.shape[1:])
    parts = np.moveaxis(parts, range(count), range(2, 2 * count + 1, 2))
    return parts.reshape(batch, *spatial, *rest)[:, *interior(spatial, pairs)]


gradient(
    "BatchToSpaceND",
    input=lambda g, block_shape, crops: ops.SpaceToBatchND(g, block_shape, crops),
    forward="linear",
)


def _to_channels_last(x: Array, data_format: str) -> Array:
    check_rank("input", x, 5 if data_format == "NCHW_VECT_C" else 4)
    if data_format != "NCHW_VECT_C":
        return x if data_format == "NHWC" else np.moveaxis(x, 1, 3)
    batch, groups, height, width, lanes = x.shape
    require(lanes == LANES, f"the last size of 'input' must be {LANES} in {data_format}")
    return np.moveaxis(x, 1, 3).reshape(batch, height, width, groups * LANES)


def _from_channels_last(x: Array, data_format: str) -> Array:
    if data_format == "NCHW_VECT_C":
        x = x.reshape(*x.shape[:3], _divide(x.shape[3], LANES, "the result's depth"), LANES)
    return x if data_format == "NHWC" else np.moveaxis(x, 3, 1)


@op(
    "SpaceToDepth",
    *DEPTH,
    samples=[
        Sample(rand(2, 4, 2, 3), block_size=2),
        Sample(rand(1, 3, 2, 1), block_size=2, fails=True),
    ],
)
def space_to_depth(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_channels_last(x, data_format)
    batch, height, width, depth = x.shape
    rows = _divide(height, block_size, "the height")
    columns = _divide(width, block_size, "the width")
    parts = x.reshape(batch, rows, block_size, columns, block_size, depth).swapaxes(2, 3)
    result = parts.reshape(batch, rows, columns, depth * block_size**2)
    return _from_channels_last(result, data_format)


gradient(
    "SpaceToDepth",
    input=lambda g, block_size, data_format: ops.DepthToSpace(g, block_size, data_format),
    forward="linear",
)


@op(
    "DepthToSpace",
    *DEPTH,
    samples=[
        Sample(rand(2, 2, 3, 8), block_size=2),
        Sample(rand(1, 1, 1, 6), block_size=2, fails=True),
    ],
)
def depth_to_space(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _to_channels_last(x, data_format)
    batch, rows, columns, stacked = x.shape
    depth = _divide(stacked, block_size**2, "the depth")
    parts = x.reshape(batch, rows, columns, block_size, block_size, depth).swapaxes(2, 3)
    result = parts.reshape(batch, rows * block_size, columns * block_size, depth)
    return _from_channels_last(result, data_format)


gradient(
    "DepthToSpace",
    input=lambda g, block_size, data_format: ops.SpaceToDepth(g, block_size, data_format),
    forward="linear",
)
