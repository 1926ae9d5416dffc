"""Elementwise functions of one input, and the ops that compute their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tfe.ops._checks import require
from tfe.ops._declare import FLOATS, SIGNED, op
from tfe.ops._elementwise import INEXACT, NUMBERS, log1p, unary
from tfe.ops._samples import Sample, rand
from tfe.runtime.dtypes import Array

_WITH_SIGN = f"{INEXACT}, {SIGNED}"

unary("Abs", f"{FLOATS}, {SIGNED}")(np.absolute)
unary("Neg", _WITH_SIGN)(np.negative)
unary("Sign", _WITH_SIGN, Sample([-2, 0, 3]))(np.sign)
unary("Square", NUMBERS)(np.square)
unary("Sqrt", INEXACT, low=0.5)(np.sqrt)

unary("Exp", INEXACT, widen=True)(np.exp)
unary("Expm1", INEXACT, widen=True)(np.expm1)
unary("Log", INEXACT, low=0.5, widen=True)(np.log)
unary("Log1p", INEXACT, low=-0.5, widen=True)(log1p)

unary("Sin", INEXACT, widen=True)(np.sin)
unary("Cos", INEXACT, widen=True)(np.cos)
unary("Tan", INEXACT, low=-1.2, high=1.2, widen=True)(np.tan)
unary("Asin", INEXACT, low=-0.9, high=0.9, widen=True)(np.arcsin)
unary("Acos", INEXACT, low=-0.9, high=0.9, widen=True)(np.arccos)
unary("Atan", INEXACT, widen=True)(np.arctan)
unary("Sinh", INEXACT, widen=True)(np.sinh)
unary("Cosh", INEXACT, widen=True)(np.cosh)
unary("Tanh", INEXACT, widen=True)(np.tanh)
unary("Asinh", INEXACT, widen=True)(np.arcsinh)
unary("Acosh", INEXACT, low=1.2, widen=True)(np.arccosh)
unary("Atanh", INEXACT, low=-0.9, high=0.9, widen=True)(np.arctanh)

_TIES = Sample([-2.5, -1.5, -0.5, 0.5, 1.5, 2.5], T="float32")

unary("Ceil", FLOATS)(np.ceil)
unary("Floor", FLOATS)(np.floor)
unary("Rint", FLOATS, _TIES)(np.rint)


@op(
    "Round",
    "x: T",
    "y: T",
    f"T: {{{_WITH_SIGN}}}",
    samples=[Sample(rand(2, 5), T=["float32", "float64", "float16", "bfloat16"]), _TIES],
)
def round_to_even(x: Array) -> Any:
    return x if x.dtype.kind == "i" else np.rint(x)


@unary("Reciprocal", _WITH_SIGN, low=1)
def reciprocal(x: Array) -> Any:
    if x.dtype.kind == "i":
        require(x.all(), "integer division by zero")
    return np.reciprocal(x)


@unary("Rsqrt", INEXACT, low=0.5, widen=True)
def rsqrt(x: Array) -> Any:
    return 1 / np.sqrt(x)


@unary("Sigmoid", INEXACT, widen=True)
def sigmoid(x: Array) -> Any:
    result = 1 / (1 + np.exp(-x))
    if x.dtype.kind != "c":
        return result
    power = np.exp(x)  # A complex overflow gives NaN, so each half-plane has its own form.
    return np.where(x.real < 0, power / (1 + power), result)


def _gradient_op(name: str, rule: Callable[[Array, Array], Any]) -> None:
    """Declares an op whose `rule` takes a function's result and that result's gradient."""

    @op(
        name,
        "y: T; dy: T",
        "z: T",
        f"T: {{{INEXACT}}}",
        widen=True,
        samples=[
            Sample(rand(2, 3, low=0.2, high=0.9), rand(2, 3)),
            Sample(0.5, 3),
            Sample(rand(2, 3), rand(3), fails=True),
        ],
    )
    def kernel(y: Array, dy: Array) -> Any:
        require(y.size == dy.size, "'y' and 'dy' must have the same number of elements")
        return rule(y, dy.reshape(y.shape))


_gradient_op("SigmoidGrad", lambda y, dy: dy * (y * (1 - y)))
_gradient_op("TanhGrad", lambda y, dy: dy * (1 - y * y))

# These functions have infinite slopes, where a gradient of zero stays zero. Unlike the two above,
# TensorFlow conjugates their results.
_gradient_op("ReciprocalGrad", lambda y, dy: np.where(dy == 0, 0, -dy * y.conj() * y.conj()))
_gradient_op("RsqrtGrad", lambda y, dy: np.where(dy == 0, 0, -0.5 * dy * y.conj() * (y * y).conj()))
_gradient_op("SqrtGrad", lambda y, dy: np.where(dy == 0, 0, 0.5 * dy / y.conj()))
