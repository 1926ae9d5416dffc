"""tfe and TensorFlow in one Python process: neither captures the other's calls."""

import pytest

from tests.helpers import build, run_python

TENSORFLOW = """
import tensorflow as tf
double = tf.function(lambda x: x + x)  # Building a graph goes through its C API.
assert double(tf.constant([1.0, 2.0])).numpy().tolist() == [2, 4]
"""
TFE = """
import sys, tfe
with tfe.Context():
    tfe.load_plugin(sys.argv[1])
    with tfe.device("CUSTOM"):
        assert (tfe.constant([1.0, 2.0]) * 3).numpy().tolist() == [3, 6]
"""


@pytest.mark.parametrize("link", [True, False], ids=["linked", "linked to nothing"])
@pytest.mark.parametrize(
    "steps",
    [[TENSORFLOW, TFE], [TFE, TENSORFLOW], ["import tfe", TENSORFLOW, TFE]],
    ids=["tf first", "tfe first", "tf between"],
)
def test_both_work(steps, link):
    plugin = build("examples/logging_device.c", shared=True, link=link)
    assert run_python("".join([*steps, TFE, TENSORFLOW]), plugin).stdout == "CUSTOM:0 saw Mul\n" * 2
