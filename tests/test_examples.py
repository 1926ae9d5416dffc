"""The programs in examples/."""

import re
import sys

from tests.helpers import ROOT, build, example_plugin, run


def run_example(name, *arguments):
    command = (
        [build(f"examples/{name}")]
        if name.endswith(".c")
        else [sys.executable, ROOT / "examples" / name]
    )
    return run(*command, *arguments).stdout


def test_forward_pass():
    from_c = run_example("forward_pass.c", example_plugin())
    assert from_c.startswith("CUSTOM:0 saw MatMul\n")
    assert from_c.endswith("The results are equal.\n")
    assert run_example("forward_pass.py", example_plugin()) == from_c


def test_run_model():
    model = ROOT / "examples/tiny_model"
    from_c = run_example("run_model.c", example_plugin(), model, "x", "scores", 1, 2)
    assert from_c.endswith("CUSTOM:0 saw MatMul\nCUSTOM:0 saw Softmax\n0.2447 0.6652 0.0900\n")
    assert run_example("run_model.py", example_plugin(), model, 1, 2) == from_c


def test_average():
    assert run_example("average.c") == "".join(f"CPU:{i} has 2.667\n" for i in range(3))


def test_training_from_c():
    assert re.match(
        r"(9[7-9]|100)\.\d% right after \d\d+ steps",
        run_example("train_classifier.c", example_plugin()),
    )


def test_data_parallel_training():
    assert re.match(
        r"(9[7-9]|100)\.\d% right after \d\d+ steps", run_example("train_data_parallel.py")
    )
