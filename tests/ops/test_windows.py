"""Convolution and pooling where TensorFlow's CPU has no kernel, or no dependable one."""

import numpy as np
import pytest

import tfe

RANDOM = np.random.default_rng(0)


def run(name, *inputs, **attrs):
    return np.asarray(tfe.execute(name, [*map(tfe.constant, inputs)], attrs)[0])


def normal(*shape):
    return RANDOM.normal(size=shape)


@pytest.mark.parametrize(
    ("name", "version", "image", "filters"),
    [
        ("Conv2D", "", (2, 6, 7, 4), (3, 2, 2, 6)),
        ("Conv2D", "", (2, 6, 7, 3), (3, 2, 1, 6)),
        ("Conv3D", "V2", (2, 4, 5, 6, 4), (2, 3, 2, 2, 4)),
        ("Conv3D", "V2", (2, 4, 5, 6, 2), (2, 3, 2, 1, 2)),
        ("DepthwiseConv2dNative", "", (2, 6, 7, 3), (3, 2, 3, 2)),
    ],
)
@pytest.mark.parametrize(("stride", "dilation"), [(1, 2), (2, 3), (3, 1), (1, 2**30)])
def test_gradients_are_the_transposes(name, version, image, filters, stride, dilation):
    rank = len(image) - 2
    attrs = {"strides": [1, *[stride] * rank, 1], "dilations": [1, *[dilation] * rank, 1]}
    attrs["padding"] = "SAME"
    x, w = normal(*image), normal(*filters)
    y = run(name, x, w, **attrs)
    grad = normal(*y.shape)
    to_x = run(f"{name}BackpropInput{version}", np.int32(image), w, grad, **attrs)
    to_w = run(f"{name}BackpropFilter{version}", x, np.int32(filters), grad, **attrs)
    np.testing.assert_allclose([np.vdot(x, to_x), np.vdot(w, to_w)], np.vdot(y, grad))


def test_dilating_is_spreading_the_filter_out():
    x, w, spread = normal(1, 6, 6, 2), normal(2, 2, 2, 2), np.zeros((3, 3, 2, 2))
    spread[::2, ::2] = w
    attrs = {"strides": [1, 1, 1, 1], "padding": "SAME"}
    np.testing.assert_allclose(
        run("DepthwiseConv2dNative", x, w, dilations=[1, 2, 2, 1], **attrs),
        run("DepthwiseConv2dNative", x, spread, **attrs),
    )


def channels_first(value):
    if isinstance(value, list):
        return [value[0], value[-1], *value[1:-1]]
    return np.moveaxis(value, -1, 1)


X, W, GRAD = normal(2, 5, 6, 3), normal(2, 3, 3, 3), normal(2, 3, 3, 3)
KSIZE = {"ksize": [1, 2, 3, 1]}


@pytest.mark.parametrize(
    ("name", "inputs", "attrs"),
    [
        ("Conv2D", lambda f: (f(X), W), {"dilations": [1, 2, 1, 1]}),
        ("Conv2DBackpropInput", lambda f: (f([*X.shape]), W, f(GRAD)), {}),
        ("DepthwiseConv2dNative", lambda f: (f(X), W), {}),
        ("AvgPool", lambda f: (f(X),), KSIZE),
        ("AvgPoolGrad", lambda f: (f([*X.shape]), f(GRAD)), KSIZE),
        ("MaxPool", lambda f: (f(X),), KSIZE),
        ("MaxPoolGrad", lambda f: (f(X), f(GRAD), f(GRAD)), KSIZE),
    ],
)
def test_channels_first(name, inputs, attrs):
    attrs = attrs | {"strides": [1, 2, 2, 1]}
    expected = run(name, *inputs(lambda value: value), padding="SAME", **attrs)
    attrs = {key: channels_first(value) for key, value in attrs.items()}
    actual = run(name, *inputs(channels_first), padding="SAME", data_format="NCHW", **attrs)
    np.testing.assert_allclose(actual, channels_first(expected))


def test_max_pool_of_vectorised_channels():
    x = normal(1, 2, 2, 2, 4)
    attrs = {"ksize": [1, 1, 2, 2], "strides": [1, 1, 1, 1], "padding": "VALID"}
    actual = run("MaxPool", x, data_format="NCHW_VECT_C", **attrs)
    np.testing.assert_array_equal(actual, x.max((2, 3), keepdims=True))


def test_an_empty_output_has_zero_gradient():
    attrs = {"strides": [1, 1, 1, 1], "padding": "VALID"}
    x, grad = normal(1, 2, 2, 1), normal(1, 0, 0, 1)
    to_w = run("Conv2DBackpropFilter", x, np.int32([3, 3, 1, 1]), grad, **attrs)
    to_x = run("MaxPoolGrad", x, grad, grad, ksize=[1, 3, 3, 1], **attrs)
    np.testing.assert_array_equal(to_w, np.zeros((3, 3, 1, 1)))
    np.testing.assert_array_equal(to_x, np.zeros_like(x))


def test_taps_that_only_meet_padding_cost_nothing():
    image, grad = normal(1, 2, 3, 1), normal(1, 2, 3, 1)
    attrs = {"ksize": [1, 2**31 - 1, 2**31 - 1, 1], "strides": [1, 1, 1, 1], "padding": "SAME"}
    result = run("MaxPoolGradGrad", image, run("MaxPool", image, **attrs), grad, **attrs)
    assert (result == grad.flat[image.argmax()]).all()
