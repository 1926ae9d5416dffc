import numpy as np
import pytest

from tests.parity.oracle import assert_same
from tests.parity.windows import whole_numbers

VECTOR = np.float32([0.5, 1, 3])


@pytest.mark.parametrize("shape", [(2, 3, 4, 3), (1, 3, 2, 2, 3), (0, 3, 2, 3)])
@pytest.mark.parametrize("data_format", ["NHWC", "NCHW", "NDHWC", "NCDHW"])
@pytest.mark.parametrize("is_training", [True, False])
def test_batch_norm(shape, data_format, is_training):
    x, attrs = whole_numbers(shape), {"data_format": data_format, "is_training": is_training}
    assert_same(
        "FusedBatchNormV3",
        x,
        *[VECTOR] * 4,
        exponential_avg_factor=0.3,
        compare=lambda outputs: outputs[:3],
        **attrs,
    )
    if is_training or data_format.endswith("C"):  # TensorFlow's CPU can do no more.
        assert_same("FusedBatchNormGradV3", x * x, x, *[VECTOR] * 4, tolerance=4, **attrs)


def test_variance_of_one_element():
    assert_same("FusedBatchNorm", whole_numbers((1, 1, 1, 3)), *[VECTOR] * 4)


@pytest.mark.parametrize("channels", [1, 7, 400])
@pytest.mark.parametrize("radius", [-1, 0, 2, 9])
@pytest.mark.parametrize("beta", [0.5, 0.75, 1.0])
def test_local_response(channels, radius, beta):
    x, attrs = whole_numbers((2, 1, 2, channels)), {"depth_radius": radius, "beta": beta}
    assert_same("LRN", x, **attrs)
    assert_same("LRNGrad", x + 1, x, x / 4, **attrs)
