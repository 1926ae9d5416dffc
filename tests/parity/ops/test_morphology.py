import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.parity.oracle import assert_same, seeded
from tests.parity.windows import whole_numbers, windows, with_special_values

VARIANTS = [np.asarray, with_special_values, lambda x: (40 * x).astype(np.int8)]


@seeded
@given(windows(2), st.integers(1, 4), st.sampled_from(VARIANTS))
def test_ties_special_values_and_overflow(window, rate, vary):
    sizes, taps, counts, attrs = window
    rate = rate if attrs["padding"] == "SAME" else 1
    attrs["rates"] = [1, rate, rate, 1]
    x, w, grad = (vary(whole_numbers(s)) for s in ((2, *sizes, 2), (*taps, 2), (2, *counts, 2)))
    assert_same("Dilation2D", x, w, **attrs)
    assert_same("Dilation2DBackpropInput", x, w, grad, **attrs)
    assert_same("Dilation2DBackpropFilter", x, w, grad, **attrs)
