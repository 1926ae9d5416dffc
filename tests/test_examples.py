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
