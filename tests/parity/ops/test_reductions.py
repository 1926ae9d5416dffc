"""Reductions and scans against TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.parity.ops.draws import NUMBERS, REALS, generators, shapes, spoil, whole
from tests.parity.oracle import assert_same, seeded

axes = st.integers(-3, 3)


@pytest.mark.parametrize("name", ["Sum", "Prod", "Mean", "Max", "Min", "All", "Any"])
@seeded
@given(st.data(), generators, shapes(), st.lists(axes, max_size=2), st.booleans())
def test_reductions(name, data, random, shape, axis, keep_dims):
    types = {"Max": REALS, "Min": REALS, "All": ["bool"], "Any": ["bool"]}.get(name, NUMBERS)
    x = whole(random, shape, data.draw(st.sampled_from(types)), limit=1)
    x = spoil(random, x) if data.draw(st.booleans()) else x
    assert_same(name, x, np.int32(axis), keep_dims=keep_dims)


@pytest.mark.parametrize("name", ["Sum", "Prod", "Mean", "Cumsum", "Cumprod"])
@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "uint32", "int64", "uint64"])
def test_overflow(name, dtype):
    limits = np.iinfo(dtype)
    x = np.array([[limits.max, limits.min], [limits.max - 2, limits.min + 1], [3, 0]], dtype)
    assert_same(name, x, 0)


@pytest.mark.parametrize("name", ["ArgMax", "ArgMin"])
@seeded
@given(generators, shapes(), st.sampled_from([*REALS, "bool"]), axes)
def test_arg_reductions(name, random, shape, dtype, axis):
    assert_same(name, spoil(random, whole(random, shape, dtype)), axis)


@pytest.mark.parametrize("name", ["Cumsum", "Cumprod"])
@seeded
@given(generators, shapes(), st.sampled_from(NUMBERS), axes, st.booleans(), st.booleans())
def test_scans(name, random, shape, dtype, axis, exclusive, reverse):
    x = spoil(random, whole(random, shape, dtype))
    assert_same(name, x, axis, exclusive=exclusive, reverse=reverse)


def test_half_scans_round_at_each_step():
    assert_same("Cumsum", np.ones(3000, np.float16), 0)


@pytest.mark.parametrize("name", ["Sum", "Mean", "Max"])
@pytest.mark.parametrize("dtype", ["float32", "int8", "uint64"])
@pytest.mark.parametrize("axis", [[0], [1, 0], [1], [2], [1, 2], [0, 2]])
def test_many_short_rows(name, dtype, axis):
    x = whole(np.random.default_rng(0), (3001, 3, 4), dtype, limit=100)
    assert_same(name, x, np.int32(axis), keep_dims=len(axis) == 2)


def test_a_running_total_is_never_negative_zero():
    assert_same("Cumsum", np.float32([-0.0, -0.0]), 0, compare=lambda out: [np.signbit(out[0])])
