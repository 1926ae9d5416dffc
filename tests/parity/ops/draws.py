"""Hypothesis strategies for arrays whose sums and products are exact, and that have many ties."""

import numpy as np
from hypothesis import strategies as st

import tfe

FLOATS = ["float32", "float64", "float16", "bfloat16"]
REALS = [*FLOATS, "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
NUMBERS = [*REALS, "complex64", "complex128"]

sizes = st.sampled_from([2, 3, 1, 4, 2, 3, 5, 0])
generators = st.integers(0, 2**32).map(np.random.default_rng)


def shapes(lowest=0, highest=3):
    return st.lists(sizes, min_size=lowest, max_size=highest).map(tuple)


def whole(random, shape, dtype, limit=2):
    """Whole numbers up to `limit` in size."""
    real, imaginary = random.integers(-limit, limit + 1, (2, *shape))
    if dtype == "string":
        return np.asarray(np.array([b"", b"a", b"a\0", b"\xff"], object)[real % 4], object)
    values = real + 1j * imaginary if "complex" in dtype else real
    return np.asarray(values).astype(tfe.as_dtype(dtype).as_numpy_dtype)


def spoil(random, x):
    """Makes some elements of a real float array NaN or infinite."""
    if tfe.as_dtype(x.dtype).is_floating:
        chosen = random.random(x.shape) < 0.2
        x[chosen] = random.choice([np.nan, np.inf, -np.inf], np.sum(chosen))
    return x
