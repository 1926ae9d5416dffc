"""The binary interface: one object file prints the same when linked to either library."""

import subprocess
from pathlib import Path

import pytest

from benchmarks.linking import tensorflow_flags, tfe_flags
from tests.helpers import ROOT, STRICT, run, run_python

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.cc"))


def compile_object(source, flags, output):
    language = ["c++", "-std=c++17"] if source.suffix == ".cc" else ["cc", "-std=c11"]
    subprocess.run([*language, *STRICT, *flags("--cflags"), "-c", source, "-o", output], check=True)
    return output


def output_of(objects, flags):
    program = objects[0].with_suffix(f".{flags.__name__}")
    subprocess.run(["c++", *objects, *flags("--libs"), "-pthread", "-o", program], check=True)
    return run(program).stdout.splitlines()


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)
def test_program_prints_the_same(source, tmp_path):
    with_their_headers = compile_object(source, tensorflow_flags, tmp_path / "theirs.o")
    with_our_headers = compile_object(source, tfe_flags, tmp_path / "ours.o")
    expected = output_of([with_their_headers], tensorflow_flags)
    assert len(expected) > 10
    assert output_of([with_their_headers], tfe_flags) == expected
    assert output_of([with_our_headers], tfe_flags) == expected


def test_plugin_built_on_tensorflows_headers(tmp_path):
    source = ROOT / "tests/plugins/cpp_plugin.cc"
    flags = [*tensorflow_flags("--cflags"), *tfe_flags("--cflags"), "-shared", "-fPIC"]
    plugin = tmp_path / "plugin.so"
    subprocess.run(["c++", "-std=c++17", *STRICT, *flags, source, "-o", plugin], check=True)
    script = "import sys, tfe; tfe.load_plugin(sys.argv[1])"
    assert run_python(script, plugin).stdout == "registered 1\n"


def test_example_device_runs_on_tensorflow(tmp_path):
    sources = [
        "examples/forward_pass.c",
        "examples/logging_device.c",
        "tests/parity/programs/load_built_in.c",
    ]
    objects = [
        compile_object(ROOT / name, tfe_flags, tmp_path / f"{i}.o")
        for i, name in enumerate(sources)
    ]
    outputs = []
    for flags in (tensorflow_flags, tfe_flags):
        subprocess.run(["c++", *objects, *flags("--libs"), "-o", tmp_path / "demo"], check=True)
        outputs.append(run(tmp_path / "demo", "built in").stdout.splitlines())
    theirs, ours = outputs
    assert (
        theirs[:6]
        == ours[:6]
        == [
            f"CUSTOM:0 saw {op}"
            for op in ["MatMul", "BiasAdd", "Relu", "MatMul", "BiasAdd", "Softmax"]
        ]
    )
    assert [*map(float, ours[6].split()[1:])] == pytest.approx(
        [*map(float, theirs[6].split()[1:])], abs=2e-6
    )
    assert theirs[-1] == "The results are equal."
