"""Elementwise behaviour where TensorFlow has no kernel, crashes or is wrong."""

import numpy as np
import pytest

import tfe


def run(name, *inputs, **attrs):
    (result,) = tfe.execute(name, [tfe.constant(value) for value in inputs], attrs)
    return np.asarray(result).tolist()


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64])
def test_round_returns_integers_as_they_are(dtype):
    values = [-3, 0, np.iinfo(dtype).max]
    assert run("Round", np.array(values, dtype)) == values


@pytest.mark.parametrize("name", ["Div", "RealDiv", "FloorDiv", "TruncateDiv"])
def test_the_quotient_that_overflows_wraps_around(name):
    assert run(name, np.int32(-(2**31)), np.int32(-1)) == -(2**31)


def test_reciprocal_of_integers():
    assert run("Reciprocal", np.int32([1, -1, 2, -2])) == [1, -1, 0, 0]
    with pytest.raises(tfe.errors.InvalidArgumentError, match="division by zero"):
        run("Reciprocal", np.int32([1, 0]))


def test_erf_of_infinity():
    assert run("Erf", np.float64([np.inf, -np.inf])) == [1, -1]


def test_broadcasting_has_no_limit_on_rank():
    x, y = np.ones((2, 1) * 4, np.float32), np.ones((1, 2) * 4, np.float32)
    assert run("AddV2", x, y) == np.full((2,) * 8, 2).tolist()


def test_truncating_cast_to_complex_keeps_float32_precision():
    assert run("Cast", np.float64(1 + 2**-23 + 2**-24), DstT=tfe.complex64, Truncate=True) == (
        1 + 2**-23
    )
