"""The gradient ops of CropAndResize, where rounding decides which pixels are read."""

import numpy as np
import pytest

import tfe
from tests.parity.oracle import assert_same


@pytest.mark.parametrize("size", [(1, 4), (4, 7), (7, 1), (10, 11)])
def test_boxes_that_land_on_pixels(size):
    random = np.random.default_rng(size)
    boxes = np.float32(random.integers(-1, 12, (200, 4)) / 10)
    indices = np.arange(200, dtype=np.int32)  # TensorFlow's threads race if boxes share an image.
    image, grads = (np.float32(random.random(s)) for s in [(200, 11, 6, 2), (200, *size, 2)])
    assert_same("CropAndResizeGradBoxes", grads, image, boxes, indices, tolerance=20)
    for method in ("bilinear", "nearest"):
        inputs = grads, boxes, indices, np.int32(image.shape)
        assert_same("CropAndResizeGradImage", *inputs, T=tfe.float32, method=method, tolerance=4)
