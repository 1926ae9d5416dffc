"""Convolutions against TensorFlow. Small whole numbers make every sum exact."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parity.oracle import assert_same, seeded
from tests.parity.windows import whole_numbers, windows


def assert_all_same(names, image, filters, output, **attrs):
    x, w, grad = map(whole_numbers, (image, filters, output))
    assert_same(names[0], x, w, **attrs)
    assert_same(names[1], np.int32(image), w, grad, **attrs)
    assert_same(names[2], x, np.int32(filters), grad, **attrs)


CONV_2D = ("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
CONV_3D = ("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
DEPTHWISE = [f"DepthwiseConv2dNative{end}" for end in ("", "BackpropInput", "BackpropFilter")]
VALID = {"strides": [1, 1, 1, 1], "padding": "VALID"}
SAME = VALID | {"padding": "SAME"}
channels = st.integers(1, 3)


@seeded
@given(st.one_of(windows(2, explicit=True), windows(3)), channels, channels)
def test_plain(window, depth, outputs):
    sizes, taps, counts, attrs = window
    names = CONV_2D if len(sizes) == 2 else CONV_3D
    assert_all_same(
        names, (2, *sizes, depth), (*taps, depth, outputs), (2, *counts, outputs), **attrs
    )


@seeded
@given(windows(2, explicit=True, equal_strides=True), channels, channels)
def test_depthwise(window, depth, multiplier):
    sizes, taps, counts, attrs = window
    output = (2, *counts, depth * multiplier)
    assert_all_same(DEPTHWISE, (2, *sizes, depth), (*taps, depth, multiplier), output, **attrs)


@seeded
@given(windows(2, explicit=True), channels, channels, channels, channels)
def test_groups_and_dilations(window, groups, depth, outputs, dilation):
    sizes, taps, _, attrs = window
    x, w = (
        whole_numbers((2, *sizes, groups * depth)),
        whole_numbers((*taps, depth, groups * outputs)),
    )
    assert_same("Conv2D", x, w, dilations=[1, dilation, 2, 1], **attrs)


@pytest.mark.parametrize("image", [(40, 9, 9, 16), (2, 50, 41, 16), (1, 2, 2001, 16)])
def test_inputs_of_many_blocks(image):
    assert_all_same(CONV_2D, image, (3, 3, 16, 4), (*image[:3], 4), **SAME)


def test_input_sizes_may_be_only_spatial():
    w, grad = whole_numbers((2, 2, 3, 2)), whole_numbers((2, 3, 4, 2))
    assert_same("Conv2DBackpropInput", np.int32([4, 5]), w, grad, **VALID)


@pytest.mark.parametrize(
    ("image", "filters", "attrs"),
    [
        ((0, 3, 3, 1), (2, 2, 1, 1), {}),
        ((1, 2, 2, 1), (3, 3, 1, 1), {}),
        ((1, 1, 1, 1), (3, 3, 1, 1), {}),
        ((1, 1, 1, 1), (4, 4, 1, 1), {"strides": [1, 2, 2, 1]}),
        ((1, 2, 2, 0), (1, 1, 0, 1), {}),
        ((1, 2, 2, 0), (1, 1, 1, 1), {}),
        ((1, 2, 2, 1), (0, 1, 1, 1), {}),
        ((1, 2, 2, 4), (1, 1, 2, 3), {}),
        ((2, 2, 1), (1, 1, 1, 1), {}),
        ((1, 2, 2, 1), (1, 1, 1, 1), {"strides": [2, 1, 1, 1]}),
        ((1, 2, 2, 1), (1, 1, 1, 1), {"strides": [1, 0, 1, 1]}),
        ((1, 2, 2, 1), (1, 1, 1, 1), {"dilations": [1, 1, 1]}),
        ((1, 2, 2, 1), (1, 1, 1, 1), {"padding": "EXPLICIT"}),
        ((1, 2, 2, 1), (1, 1, 1, 1), {"explicit_paddings": [0] * 8}),
        ((1, 3, 3, 1), (3, 3, 1, 1), SAME | {"dilations": [1, 1000, 1, 1]}),
    ],
)
def test_edges_and_mistakes(image, filters, attrs):
    assert_same("Conv2D", whole_numbers(image), whole_numbers(filters), **VALID | attrs)
