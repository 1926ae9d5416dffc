"""The error and gamma functions, which are computed in float64."""

from typing import Any

import numpy as np

from tfe.bridge import special
from tfe.ops._declare import FLOATS
from tfe.ops._elementwise import unary
from tfe.ops._samples import Sample
from tfe.runtime.dtypes import Array

_POLES = Sample([0, -1, -2, -0.5, -2.25], T="float64")

unary("Erf", FLOATS)(special.erf)
unary("Erfc", FLOATS)(special.erfc)
unary("Lgamma", FLOATS, _POLES, low=0.5)(special.lgamma)

# B(2k) / 2k for the Bernoulli numbers B, from k = 7 down to 1. From _FAR up, the asymptotic series
# with these coefficients is exact to float64's precision.
_SERIES = (1 / 12, -691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)
_FAR = 10


@unary("Digamma", FLOATS, _POLES, low=0.5)
def digamma(x: Array) -> Any:
    x = x.astype(np.float64)
    reflected = x <= 0
    if not reflected.any():
        return _digamma_of_positive(x)
    result = _digamma_of_positive(np.where(reflected, 1 - x, x))
    fraction = x - np.rint(x)  # The tangent is more precise near zero.
    reflection = np.where(fraction == 0, np.nan, np.pi / np.tan(np.pi * fraction))
    return np.where(reflected, result - reflection, result)


def _digamma_of_positive(x: Array) -> Any:
    """Sums the series at x + _FAR, and steps back by digamma(x) = digamma(x + 1) - 1 / x."""
    far = x + _FAR
    inverse_square = 1 / (far * far)
    result = np.log(far) - 0.5 / far - inverse_square * np.polyval(_SERIES, inverse_square)
    for step in reversed(range(_FAR)):
        result -= 1 / (x + step)
    return result
