"""The ops that make, reshape, join, reorder and pad tensors, against TensorFlow."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tfe
from tests.parity.oracle import assert_same, seeded

shapes = st.lists(st.integers(0, 3), max_size=4)
solid_shapes = st.lists(st.integers(1, 4), min_size=1, max_size=4)
axes = st.integers(-4, 4)
LOWEST, HIGHEST = np.int64(-(2**63)), np.int64(2**63 - 1)
TEXT = np.array([b"a\0", b"", b"\xff"], object)


def count(*shape):
    return np.arange(np.prod(shape, dtype=int), dtype=np.float32).reshape(shape)


def ints(*values):
    return np.array(values, np.int32)


EDGES = [
    ("Reshape", [count(3), 3], {}),
    ("Reshape", [count(4), ints(-1, -1)], {}),
    ("Reshape", [count(4), ints(-2, 2)], {}),
    ("Reshape", [count(4), ints(0, -1)], {}),
    ("Reshape", [count(0, 5), ints(0, 2, -1)], {}),
    ("Shape", [np.empty((0, 2**40))], {"out_type": tfe.int32}),
    ("Shape", [np.empty((0, 2**40))], {"out_type": tfe.int64}),
    ("Bitcast", [count(3, 2)], {"type": tfe.complex64}),
    ("Bitcast", [count()], {"type": tfe.float64}),
    ("BroadcastTo", [count(1), 2], {}),
    ("BroadcastTo", [count(1, 2), ints(2)], {}),
    ("BroadcastTo", [count(2), ints(0, 3)], {}),
    ("BroadcastArgs", [ints(-1, 1), ints(3)], {}),
    ("Fill", [2, count(1)], {}),
    ("Fill", [ints(2), TEXT[:1].reshape(())], {}),
    ("Fill", [np.array([2**40, 2**40]), 1.0], {}),
    ("Range", [2**62, 2**62 + 3, 1], {}),
    ("Range", [*ints(2**31 - 3, 2**31 - 1, 5)], {}),
    ("Range", [*ints(-(2**31), 2**31 - 1, 2**30)], {}),
    ("Range", [LOWEST, HIGHEST, 2**62], {}),
    ("Range", [0.0, np.inf, 1.0], {}),
    ("Range", [0.0, np.nan, 1.0], {}),
    ("Range", [0.0, 1.0, np.nan], {}),
    ("Range", [0.0, 1.0, np.inf], {}),
    ("Range", [-0.0, 1.0, 0.5], {}),
    ("Range", [*np.float32([-3e38, 3e38, 1e38])], {}),
    ("Range", [0.0, 1e30, 1.0], {}),
    ("LinSpace", [0.0, np.inf, 3], {}),
    ("LinSpace", [np.inf, 0.0, 1], {}),
    ("OneHot", [np.uint8([255, 1]), np.int32(300), 1.0, np.nan], {}),
    ("OneHot", [ints(0), np.int32(2), 1, 0], {"axis": -2}),
    ("ConcatV2", [[count(), count()], 0], {}),
    ("ConcatV2", [[count(0), count(2, 2)], 0], {}),
    ("ConcatV2", [[TEXT, TEXT], ints(0)], {}),
    ("SplitV", [count(2), ints(-1), np.int32(0)], {"num_split": 1}),
    ("SplitV", [count(2), ints(-1, -1), np.int32(0)], {"num_split": 2}),
    ("SplitV", [count(2), ints(3, -1), np.int32(0)], {"num_split": 2}),
    ("SplitV", [count(120), np.int8([100, -1]), np.int32(0)], {"num_split": 2}),
    ("Tile", [count(0, 2), np.array([2**40, 2])], {}),
    ("Tile", [count(2), ints(-1)], {}),
    ("Transpose", [count(2, 3), ints(-1, 0)], {}),
    ("ReverseV2", [count(0), ints(3)], {}),
    ("Roll", [count(5), 2**31 - 1, 0], {}),
    ("Pad", [TEXT, ints([1, 2])], {}),
    ("MirrorPad", [TEXT, ints([2, 2])], {"mode": "REFLECT"}),
    ("CheckNumerics", [np.float16("nan")], {"message": ""}),
    ("Assert", [np.array([True]), [1]], {}),
]


@pytest.mark.parametrize(("name", "inputs", "attrs"), EDGES, ids=[edge[0] for edge in EDGES])
def test_edge(name, inputs, attrs):
    assert_same(name, *inputs, tolerance=0, **attrs)


@seeded
@given(shapes, st.lists(st.integers(-1, 4), max_size=3))
def test_new_shape(shape, sizes):
    assert_same("Reshape", count(*shape), ints(*sizes))
    assert_same("BroadcastTo", count(*shape), ints(*sizes))
    assert_same("Tile", count(*shape), ints(*sizes))
    assert_same("Squeeze", count(*shape), squeeze_dims=sizes)
    assert_same("BroadcastGradientArgs", ints(*shape), abs(ints(*sizes)))


@seeded
@given(shapes, axes)
def test_axis(shape, axis):
    x = count(*shape)
    assert_same("ExpandDims", x, axis)
    assert_same("ConcatV2", [x, x + 1], axis)
    assert_same("Pack", [x, x + 1], axis=axis)
    assert_same("Unpack", x, num=2, axis=axis)
    assert_same("Split", np.int32(axis), x, num_split=2)
    assert_same("ReverseV2", x, ints(axis))
    assert_same("Roll", x, ints(2, -7), ints(axis, 0))
    assert_same("OneHot", x.astype(np.int32) - 1, np.int32(3), 1.0, 0.0, axis=axis)


@seeded
@given(st.integers(-30, 30), st.integers(-30, 300), st.sampled_from([1, 3, -7]))
def test_sequences_round_alike(start, limit, delta):
    assert_same("Range", start, limit, delta)
    for dtype in (np.float32, np.float64):
        bounds = (np.array([start, limit, delta]) * 0.1).astype(dtype)
        assert_same("Range", *bounds, tolerance=0)
        assert_same("LinSpace", *bounds[:2], abs(limit), tolerance=0)


@seeded
@given(solid_shapes, st.randoms(), st.sampled_from(["REFLECT", "SYMMETRIC"]))
def test_padding(shape, random, mode):
    paddings = ints(*([random.randint(0, size), random.randint(0, size)] for size in shape))
    assert_same("PadV2", count(*shape), paddings, np.float32(-1))
    assert_same("MirrorPad", count(*shape), paddings, mode=mode)
    assert_same("MirrorPadGrad", count(*shape + paddings.sum(1)), paddings, mode=mode)


@seeded
@given(st.lists(st.tuples(*[st.integers(1, 3)] * 2, st.integers(0, 1)), min_size=1, max_size=3))
def test_blocks(spatial):
    blocks, grid, margin = ints(*spatial).T
    margins = np.stack([margin, 0 * margin], 1)
    assert_same("SpaceToBatchND", count(2, *blocks * grid - margin, 2), blocks, margins)
    assert_same("BatchToSpaceND", count(2 * blocks.prod(), *grid, 2), blocks, margins)
