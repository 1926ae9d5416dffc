"""The example op's one binary gives the same in TensorFlow as in tfe."""

from benchmarks.linking import tensorflow_flags
from tests.helpers import build, run_python


def test_example_op_loads_into_both():
    plugin = build("examples/scale_op.c", *tensorflow_flags("--libs"), shared=True, link=False)
    use = """
        print(scale(x=[[1.0, 2.5]]).numpy(), scale(x=3.0, factor=-1).numpy())
        tf.function(lambda x: print(list(scale(x=x).shape)))(tf.constant([[1.0, 2.0, 3.0]]))
    """
    theirs = """
        import sys, tensorflow as tf
        scale = tf.load_op_library(sys.argv[1]).scale"""
    ours = """
        import sys, tfe as tf
        tf.load_plugin(sys.argv[1])
        scale = tf.raw_ops.Scale"""
    printed = [run_python(start + use, plugin).stdout for start in (theirs, ours)]
    assert printed == ["[[2. 5.]] -3.0\n[1, 3]\n"] * 2
