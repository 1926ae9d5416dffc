"""Inputs for the ops that slide a window."""

import numpy as np
from hypothesis import strategies as st


def whole_numbers(shape):
    """Seeded float32 values with many ties."""
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(np.float32)


@st.composite
def windows(draw, rank, *, explicit=False, equal_strides=False):
    """Spatial sizes of an image, a window and an output that is not empty, and the attributes."""
    padding = draw(st.sampled_from(["SAME", "VALID", *["EXPLICIT"] * explicit]))
    # With longer strides, TensorFlow's reference kernels misplace SAME windows in three dimensions.
    strides = [draw(st.integers(1, 3 if rank == 2 else 2)) for _ in range(rank)]
    strides = strides[:1] * rank if equal_strides else strides
    sizes, taps, counts, pads = [], [], [], []
    for stride in strides:
        tap = draw(st.integers(1, 4))
        size = draw(st.integers(1 if padding == "SAME" else tap, 8))
        pad = [draw(st.integers(0, tap - 1)) if padding == "EXPLICIT" else 0 for _ in range(2)]
        room = size - 1 if padding == "SAME" else size + sum(pad) - tap
        sizes.append(size)
        taps.append(tap)
        counts.append(room // stride + 1)
        pads += pad
    attrs = {"strides": [1, *strides, 1], "padding": padding}
    if padding == "EXPLICIT":
        attrs["explicit_paddings"] = [0, 0, *pads, 0, 0]
    return sizes, taps, counts, attrs


def with_special_values(array):
    random = np.random.default_rng(array.shape)
    special = random.choice(np.float32([np.nan, np.inf, -np.inf]), array.shape)
    return np.where(random.random(array.shape) < 0.2, special, array)
