"""The elementwise families against TensorFlow, on awkward values and shapes."""

import itertools

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import tfe
from tests.parity.oracle import assert_same, seeded

NAN, INF = np.nan, np.inf
FLOATS = [0, -0.0, 1, -1, 0.1, 0.5, -0.5, 2.5, -3, 6, 7.3, 20, -90, 1000, INF, -INF, NAN]
SHAPES = [(), (1,), (2,), (0,), (2, 1), (1, 2), (2, 2), (0, 2), (2, 0), (1, 2, 2)]

every_float = pytest.mark.parametrize(
    "dtype", ["float32", "float64", "float16", ml_dtypes.bfloat16]
)


def each_op(names):
    return pytest.mark.parametrize("name", names.split())


def grid(values, dtype, count=2):
    """Arrays that hold every combination of the values."""
    return [axis.ravel() for axis in np.meshgrid(*[np.array(values, dtype)] * count)]


def ramp(shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


@each_op(
    "Abs Acos Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Elu Erf Erfc Exp Expm1 Floor "
    "IsFinite IsInf IsNan LeakyRelu Lgamma Log Log1p Neg Reciprocal Relu Relu6 Rint Round Rsqrt "
    "Selu Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Square Tan Tanh"
)
@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_special_values_of_one_input(name, dtype):
    assert_same(name, np.array(FLOATS, np.float64 if name == "Rint" else dtype))


@each_op(
    "Atan2 Div DivNoNan EluGrad Equal FloorDiv FloorMod GreaterEqual LeakyReluGrad Less Maximum "
    "Minimum Mod MulNoNan NotEqual Pow ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad SeluGrad "
    "SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad SquaredDifference TanhGrad TruncateDiv "
    "TruncateMod Xdivy Xlog1py Xlogy"
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_special_values_of_two_inputs(name, dtype):
    assert_same(name, *grid(FLOATS, dtype))


@each_op("Log1p Rsqrt Sigmoid Sign Sqrt Tanh")
def test_complex_values(name):
    real, imag = grid([1, 0.3, -2.5, 1e-9, 30, -100], np.float32)
    assert_same(name, real + 1j * imag)


def test_complex_log1p_keeps_small_values():
    x = np.complex64([1e-9, 1e-9 + 1e-9j, 1e-5j])
    assert_same("Log1p", x, compare=lambda results: [results[0] / x])


def signs(results):
    return [np.signbit(results[0])]


@each_op("Elu LeakyRelu Relu Relu6 Selu Sign")
@every_float
def test_negative_zero(name, dtype):
    assert_same(name, np.array(-0.0, dtype), compare=signs)


@each_op("ClipByValue Maximum Minimum Xdivy Xlog1py Xlogy")
@every_float
def test_zeros_of_both_signs(name, dtype):
    """One at a time, since TensorFlow's vector instructions choose the other zero."""
    for zeros in itertools.product([0.0, -0.0], repeat=3 if name == "ClipByValue" else 2):
        assert_same(name, *np.array(zeros, dtype), compare=signs)


@pytest.mark.parametrize("target", ["int32", "int64", "uint64"])
@every_float
def test_casts_out_of_range(dtype, target):
    with np.errstate(over="ignore"):
        x = np.array([NAN, INF, -INF, -1, 3e9, -3e9, 1e19, 1e20]).astype(dtype)
    assert_same("Cast", x, DstT=tfe.as_dtype(target))


@each_op("FloorMod Mod TruncateDiv")
def test_sign_of_zero(name):
    x, y = np.float32([[-0.0], [0], [6], [-6]]), np.float32([3, -3, 12])
    assert_same(name, x, y, compare=signs)


@each_op("Div FloorDiv FloorMod LeftShift Mul RightShift Sub TruncateDiv")
@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.int64, np.uint8, np.uint64])
def test_extreme_integers(name, dtype):
    limits = np.iinfo(dtype)
    values = [1, 2, 7, 64, -1, -2, -7, limits.max, limits.max - 1, limits.min + 1]
    assert_same(name, *grid([value for value in values if value >= limits.min], dtype))


def test_integer_powers_wrap_around():
    assert_same("Pow", np.int64([[0], [-1], [3], [-7]]), np.int64([0, 1, 39, 64, 2**62 + 1]))


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_clipping_with_crossed_and_nan_bounds(dtype):
    assert_same("ClipByValue", *grid([-1, 0, 2, INF, NAN], dtype, 3))


@pytest.mark.parametrize("truncate", [False, True])
@pytest.mark.parametrize("target", ["float16", "bfloat16", "float32", "complex128", "bool"])
@pytest.mark.parametrize("source", ["float16", "bfloat16", "float32", "float64", "complex128"])
def test_casts_round_exactly(source, target, truncate):
    x = np.array(FLOATS).astype(source)
    assert_same("Cast", x, DstT=tfe.as_dtype(target), Truncate=truncate, tolerance=0)


@each_op("Add Equal NotEqual")
@pytest.mark.parametrize("shape", [(), (1,)])
def test_strings_keep_their_nuls(name, shape):
    assert_same(name, np.array(b"a\0", object).reshape(shape), np.array(b"a", object))


@each_op("AddV2 BiasAdd ReluGrad SoftmaxCrossEntropyWithLogits TanhGrad")
def test_which_pairs_of_shapes_fit(name):
    for first, second in itertools.product(SHAPES, repeat=2):
        assert_same(name, ramp(first), ramp(second))


@each_op("Equal NotEqual")
def test_comparing_shapes_that_do_not_broadcast(name):
    for first, second in itertools.product(SHAPES, repeat=2):
        assert_same(name, ramp(first), ramp(second), incompatible_shape_error=False)


@each_op("Select SelectV2")
def test_shapes_of_conditions(name):
    for condition, shape in itertools.product(SHAPES, repeat=2):
        assert_same(name, ramp(condition) % 2 == 0, ramp(shape), -ramp(shape))


@pytest.mark.parametrize("row", [[INF, 1], [-INF, 1], [-INF, -INF], [NAN, 1], [3e38, -3e38]])
def test_extreme_logits(row):
    logits = np.float32([row, row])
    assert_same("Softmax", logits)
    assert_same("LogSoftmax", logits)
    assert_same("SoftmaxCrossEntropyWithLogits", logits, np.eye(2, dtype=np.float32))
    assert_same("SparseSoftmaxCrossEntropyWithLogits", logits, np.int32([0, 1]))


@each_op("Digamma Erfc Lgamma LogSoftmax Sigmoid Softplus")
@seeded
@given(arrays.arrays(np.float64, st.integers(1, 9), elements=st.integers(-9999, 9999)))
def test_precision_in_float64(name, hundredths):
    assert_same(name, hundredths / 100)
