"""Resizing and cropping batches of images, which are [batch, height, width, channels].

Coordinates are computed in float32, as TensorFlow's are, since their rounding picks the pixels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfe.ops._checks import check_rank, require, vector
from tfe.ops._declare import FLOATS, SIGNED, op
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array
from tfe.runtime.errors import OutOfRangeError

PIXELS = f"{SIGNED}, uint8, uint16"
MODES = "align_corners: bool = false; half_pixel_centers: bool = false"
_ONE_MODE = "'align_corners' and 'half_pixel_centers' cannot both be set"

_RESIZE_SAMPLES = [
    Sample(rand(2, 3, 4, 2), [5, 3]),
    Sample(rand(1, 3, 4, 1), [5, 7], align_corners=True),
    Sample(rand(1, 5, 2, 1), [2, 5], half_pixel_centers=True),
    Sample(rand(1, 2, 2, 1), [0, 2], fails=True),
]


def _height_and_width(name: str, size: Array) -> list[int]:
    sizes = vector(name, size)
    require(len(sizes) == 2 and min(sizes) > 0, f"'{name}' must be a positive height and width")
    return sizes


def _check_images(name: str, images: Array) -> None:
    check_rank(name, images, 4)
    require(min(images.shape[1:3]) > 0, f"'{name}' must have a positive height and width")


def _resized(images: Array, size: Array, dtype: Any, both_modes: bool) -> Array:
    """Checks the arguments and allocates the result, so that an absurd size fails at once."""
    require(not both_modes, _ONE_MODE)
    _check_images("images", images)
    require(images.shape[3], "'images' must have at least one channel")
    return np.empty((len(images), *_height_and_width("size", size), images.shape[3]), dtype)


def _positions(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    """Where along the old axis each pixel of the new one falls."""
    ends = align_corners and new > 1
    scale = np.float32(old - ends) / np.float32(new - ends)
    return (np.arange(new, dtype=np.float32) + 0.5 * half_pixel_centers) * scale


def _round(positions: Array) -> Array:
    """Halves go up, and not to the even number."""
    return np.floor(positions.astype(np.float64) + 0.5)


def _clamp(positions: Array, size: int) -> Array:
    return np.minimum(np.maximum(positions, 0).astype(np.intp), size - 1)


def _nearest(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    positions = _positions(old, new, align_corners, half_pixel_centers)
    return _clamp(_round(positions) if align_corners else positions, old)


def _neighbors(positions: Array, size: int) -> tuple[Array, Array, Array]:
    """The pixels before and after each position, and the weight of the second."""
    floors = np.floor(positions)
    return _clamp(floors, size), _clamp(np.ceil(positions), size), positions - floors


def _linear(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> tuple[Array, ...]:
    positions = _positions(old, new, align_corners, half_pixel_centers)
    return _neighbors(positions - 0.5 * half_pixel_centers, old)


def _blend(first: Array, second: Array, weight: Array, out: Array | None = None) -> Array:
    first = first.astype(np.float32, copy=False)
    result: Array = np.subtract(second.astype(np.float32, copy=False), first, out=out)
    result *= weight
    result += first
    return result


def _add_into(images: Array, rows: Array, columns: Array, values: Array) -> None:
    """The transpose of taking those rows and columns. `add.at` is quick only in one dimension."""
    batch, height, width, channels = images.shape
    starts = (np.arange(batch)[:, None] * height + rows) * (width * channels)
    offsets = columns[:, None] * channels + np.arange(channels)
    places = starts.reshape(-1, 1) + offsets.reshape(-1)
    np.add.at(
        images.reshape(-1), places.reshape(-1), values.astype(images.dtype, copy=False).ravel()
    )


@op(
    "ResizeBilinear",
    "images: T; size: int32",
    "resized_images: float",
    f"T: {{{PIXELS}, {FLOATS}}}; {MODES}",
    samples=_RESIZE_SAMPLES,
)
def bilinear(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    result = _resized(images, size, np.float32, align_corners and half_pixel_centers)
    if images.shape == result.shape or not result.size:
        return images if result.size else result
    (top, bottom, down), (left, right, across) = (
        _linear(images.shape[axis], result.shape[axis], align_corners, half_pixel_centers)
        for axis in (1, 2)
    )
    if 2 * len(top) < images.shape[1]:  # Most rows play no part.
        images = images.take(np.concatenate([top, bottom]), 1)
        top, bottom = np.arange(2 * len(top)).reshape(2, -1)
    across = across[:, None].repeat(images.shape[3], 1)  # For a long inner loop.
    rows = _blend(images.take(left, 2), images.take(right, 2), across)
    return _blend(rows.take(top, 1), rows.take(bottom, 1), down[:, None, None], result)


@op(
    "ResizeBilinearGrad",
    "grads: float; original_image: T",
    "output: T",
    f"T: {{{FLOATS}}}; {MODES}",
    samples=[
        Sample(rand(2, 5, 3, 2), rand(2, 3, 4, 2)),
        Sample(rand(1, 5, 7, 1), rand(1, 3, 4, 1), align_corners=True),
        Sample(rand(1, 2, 5, 1), rand(1, 5, 2, 1), half_pixel_centers=True),
        Sample(rand(2, 2, 1), rand(1, 2, 2, 1), fails=True),
    ],
)
def bilinear_grad(
    grads: Array, original_image: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    require(not (align_corners and half_pixel_centers), _ONE_MODE)
    _check_images("grads", grads)
    _check_images("original_image", original_image)
    height, width = original_image.shape[1:3]
    top, bottom, down = _linear(height, grads.shape[1], align_corners, half_pixel_centers)
    left, right, across = _linear(width, grads.shape[2], align_corners, half_pixel_centers)
    result = np.zeros(
        (len(grads), height, width, grads.shape[3]), np.promote_types(original_image.dtype, "f4")
    )
    for rows, row_weights in ((top, 1 - down), (bottom, down)):
        weighted = grads * row_weights[:, None, None]
        for columns, weights in ((left, 1 - across), (right, across)):
            _add_into(result, rows, columns, weighted * weights[:, None].repeat(grads.shape[3], 1))
    return result


@op(
    "ResizeNearestNeighbor",
    "images: T; size: int32",
    "resized_images: T",
    f"T: {{{PIXELS}, {FLOATS}}}; {MODES}",
    samples=_RESIZE_SAMPLES,
)
def nearest(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    result = _resized(images, size, images.dtype, align_corners and half_pixel_centers)
    if not result.size:
        return result
    rows, columns = (
        _nearest(images.shape[axis], result.shape[axis], align_corners, half_pixel_centers)
        for axis in (1, 2)
    )
    # Without the mode, NumPy would fill a buffer first.
    if len(rows) < images.shape[1]:
        return images.take(rows, 1).take(columns, 2, result, mode="clip")
    return images.take(columns, 2).take(rows, 1, result, mode="clip")


@op(
    "ResizeNearestNeighborGrad",
    "grads: T; size: int32",
    "output: T",
    f"T: {{uint8, int8, int32, {FLOATS}}}; {MODES}",
    widen=True,
    samples=_RESIZE_SAMPLES,
)
def nearest_grad(
    grads: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool
) -> Array:
    check_rank("grads", grads, 4)
    sizes = _height_and_width("size", size)
    result = np.zeros((len(grads), *sizes, grads.shape[3]), grads.dtype)
    if grads.size:
        rows, columns = (
            _nearest(result.shape[axis], grads.shape[axis], align_corners, half_pixel_centers)
            for axis in (1, 2)
        )
        _add_into(result, rows, columns, grads)
    return result


_CROP_INPUTS = (rand(2, 5, 4, 2), [[0.1, 0.2, 0.8, 0.9], [0.9, -0.3, 0.2, 1.2]])


@op(
    "CropAndResize",
    "image: T; boxes: float; box_ind: int32; crop_size: int32",
    "crops: float",
    f"T: {{{PIXELS}, half, float, double}}; method: {{'bilinear', 'nearest'}} = 'bilinear'; "
    "extrapolation_value: float = 0.0",
    samples=[
        Sample(*_CROP_INPUTS, [1, 0], [3, 4]),
        Sample(*_CROP_INPUTS, [0, 0], [1, 4], method="nearest", extrapolation_value=-1.0),
        Sample(*_CROP_INPUTS, [0, 2], [2, 2], fails=True),
    ],
)
def crop_and_resize(
    image: Array,
    boxes: Array,
    box_ind: Array,
    crop_size: Array,
    *,
    method: str,
    extrapolation_value: float,
) -> Array:
    _check_images("image", image)
    sizes = _height_and_width("crop_size", crop_size)
    _check_boxes(boxes, box_ind, len(image))
    crops = np.empty((box_ind.size, *sizes, image.shape[3]), np.float32)
    if not crops.size:
        return crops
    _, height, width, channels = image.shape
    ys = _crop_positions(boxes[:, 0:1], boxes[:, 2:3], height, sizes[0])[:, :, None]
    xs = _crop_positions(boxes[:, 1:2], boxes[:, 3:4], width, sizes[1])[:, None, :]
    pixels, first_rows = image.reshape(-1, channels), box_ind.astype(np.intp) * height

    def at(rows: Array, columns: Array) -> Array:
        places: Array = (first_rows[:, None, None] + rows) * width + columns
        return pixels.take(places, 0)

    inside_y, inside_x = (ys >= 0) & (ys <= height - 1), (xs >= 0) & (xs <= width - 1)
    ys, xs = np.where(inside_y, ys, 0), np.where(inside_x, xs, 0)
    if method == "nearest":
        crops[...] = at(_clamp(_round(ys), height), _clamp(_round(xs), width))
    else:
        _interpolate(at, _neighbors(ys, height), _neighbors(xs, width), crops)
    crops[~(inside_y & inside_x)] = extrapolation_value
    return crops


def _check_boxes(boxes: Array, box_ind: Array, batch: int) -> None:
    check_rank("boxes", boxes, 2)
    check_rank("box_ind", box_ind, 1)
    if not (boxes.size or box_ind.size):
        return
    require(boxes.shape == (len(box_ind), 4), "'boxes' must have a row of 4 for each 'box_ind'")
    if box_ind.min() < 0 or box_ind.max() >= batch:
        raise OutOfRangeError(f"'box_ind' must be in [0, {batch})")
    require(np.isfinite(boxes).all(), "'boxes' must be finite")


def _crop_positions(starts: Array, ends: Array, old: int, new: int) -> Array:
    if new == 1:
        positions = (starts + ends) * np.float32(0.5 * (old - 1))
    else:
        steps = (ends - starts) * (old - 1) / (new - 1)
        positions = starts * (old - 1) + np.arange(new, dtype=np.float32) * steps
    return np.asarray(positions)


def _interpolate(
    at: Callable[[Array, Array], Array], ys: tuple[Array, ...], xs: tuple[Array, ...], out: Array
) -> None:
    (top, bottom, down), (left, right, across) = ys, xs
    upper, lower = (_blend(at(y, left), at(y, right), across[..., None]) for y in (top, bottom))
    _blend(upper, lower, down[..., None], out)
