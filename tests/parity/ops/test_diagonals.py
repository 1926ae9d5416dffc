"""Bands of diagonals against TensorFlow."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.parity.ops.draws import generators, shapes, sizes, spoil, whole
from tests.parity.oracle import assert_same, seeded

types = st.sampled_from(["float32", "bfloat16", "int64", "complex64", "bool"])
aligns = st.sampled_from(["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"])
bands = st.lists(st.integers(-3, 3), min_size=1, max_size=2).map(sorted).map(np.int32)


def packed_shape(k, length):
    return (k[-1] - k[0] + 1, length) if k[0] < k[-1] else (length,)


@seeded
@given(generators, shapes(2, 4), types, bands, aligns)
def test_get_and_set(random, shape, dtype, k, align):
    x = whole(random, shape, dtype, 50)
    assert_same("MatrixDiagPartV3", x, k, whole(random, (), dtype), align=align)
    length = max(min(shape[-2] + min(k[-1], 0), shape[-1] - max(k[0], 0)), 0)
    diagonal = whole(random, shape[:-2] + packed_shape(k, length), dtype, 50)
    assert_same("MatrixSetDiagV3", x, diagonal, k, align=align)


extents = (st.just(-1) | st.integers(-2, 6)).map(np.int32)


@seeded
@given(generators, shapes(0, 1), sizes, types, bands, extents, extents, aligns)
def test_build(random, batch, length, dtype, k, rows, columns, align):
    diagonal = whole(random, batch + packed_shape(k, length), dtype, 50)
    assert_same("MatrixDiagV3", diagonal, k, rows, columns, whole(random, (), dtype), align=align)


@seeded
@given(generators, shapes(1, 4), types, st.integers(-2, 4), st.integers(-2, 4))
def test_band_part(random, shape, dtype, lower, upper):
    assert_same("MatrixBandPart", spoil(random, whole(random, shape, dtype)), lower, upper)
