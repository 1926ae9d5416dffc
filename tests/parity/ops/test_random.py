"""Seeded random ops give TensorFlow's numbers, call after call."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import tfe
from tests.parity.oracle import assert_same, seeded

floats = pytest.mark.parametrize("dtype", [tfe.float16, tfe.bfloat16, tfe.float32, tfe.float64])
shapes = st.lists(st.integers(0, 9), max_size=3).map(np.int32)
seeds = st.lists(st.integers(-(2**63), 2**63 - 1), min_size=2, max_size=2).map(np.int64)


@floats
@seeded
@given(shape=shapes, seed=seeds)
def test_stateless(dtype, shape, seed):
    assert_same("StatelessRandomGetKeyCounter", seed)
    assert_same("StatelessRandomUniform", shape, seed, dtype=dtype, tolerance=0)
    assert_same("StatelessRandomNormal", shape, seed.astype(np.int32), dtype=dtype)
    assert_same("StatelessTruncatedNormal", shape, seed, dtype=dtype)


@pytest.mark.parametrize("counter", [[2**32 - 2, 0], [2**64 - 3, 5], [2**64 - 3, 2**64 - 1]])
def test_the_counter_carries(counter):
    inputs = np.int32([40000]), np.uint64([2**64 - 1]), np.uint64(counter), np.int32(1)
    assert_same("StatelessRandomUniformV2", *inputs, tolerance=0)
    assert_same("StatelessRandomNormalV2", *inputs)


@pytest.mark.parametrize("state", [[1, 2, 3], [-1, 2, 3], [-1, -1, -1]])
@pytest.mark.parametrize("delta", [0, 3, 2**60 + 1])
def test_a_generator_skips(state, delta):
    seen = []
    for library in (tfe, tf):
        variable = library.Variable(np.int64(state))
        skip = library.raw_ops.RngReadAndSkip
        before = skip(resource=variable.handle, alg=1, delta=np.uint64(delta))
        seen.append([before.numpy().tolist(), variable.numpy().tolist()])
    assert seen[0] == seen[1]


@floats
@pytest.mark.parametrize("name", ["RandomUniform", "RandomStandardNormal", "TruncatedNormal"])
def test_stateful(name, dtype):
    for shape in ([3], [], [0], [5, 7], [2001], [2]):
        assert_same(name, np.int32(shape), dtype=dtype, seed=-5, seed2=2**40)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integers(dtype):
    limits = np.iinfo(dtype)
    for low, high in [(0, 10), (-7, -6), (limits.min, limits.max), (-3, limits.max), (2, 2)]:
        for size in (7, 0):
            assert_same("RandomUniformInt", np.int32([size]), dtype(low), dtype(high), seed2=9)


def test_shuffle():
    for size in [*range(12), 100, 5000, 3]:
        assert_same("RandomShuffle", np.arange(size), seed=4)
    assert_same(
        "RandomShuffle", np.array([[b"a", b"b"], [b"c", b""], [b"d", b"e"]], object), seed=4
    )


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64])
def test_multinomial(dtype):
    random = np.random.default_rng(0)
    for rows, classes, count in [
        (1, 1, 3),
        (3, 5, 6),
        (0, 2, 2),
        (2, 2, 0),
        (1, 37, 200),
        (2, 8, 5),
    ]:
        logits = random.normal(size=(rows, classes)).astype(dtype)
        assert_same("Multinomial", logits, np.int32(count), seed=11)
    odd = np.array([[-np.inf, -np.inf], [np.nan, 1], [0, np.inf]], dtype)
    assert_same("Multinomial", odd, np.int32(3), seed=11)


@pytest.mark.parametrize("shape", [3, [[1]], [2, -1], [2**30] * 3, [2**20] * 2])
@pytest.mark.parametrize("name", ["RandomUniform", "TruncatedNormal"])
def test_bad_shapes(name, shape):
    assert_same(name, np.int32(shape), dtype=tfe.float32)
