"""Runs each test of the programs in tests/c."""

import re

import pytest

from tests.helpers import ROOT, build, example_plugin, run

PROGRAMS = [
    "bindings",
    "caller_mistakes",
    "device_mistakes",
    "dlpack",
    "embedding",
    "kernel_mistakes",
    "monitoring",
    "process",
    "sessions",
    "gradients",
    "tracing",
]
TESTS = [
    (p, name)
    for p in PROGRAMS
    for name in re.findall(r"TEST\((\w+)\)", (ROOT / f"tests/c/{p}.c").read_text())
]


@pytest.mark.parametrize("debug", ["0", "1"], ids=["plain", "TFE_DEBUG"])
@pytest.mark.parametrize(("program", "name"), TESTS)
def test_in_c(program, name, debug, tmp_path):
    """`run` fails unless the program's own checks pass and nothing leaks."""
    leaks = name == "exit_while_threads_run"
    done = run(
        build(f"tests/c/{program}.c"),
        name,
        example_plugin(),
        env={"TFE_DEBUG": debug},
        cwd=tmp_path,
        leaks=leaks,
    )
    assert "not true" not in done.stderr
