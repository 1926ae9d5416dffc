"""Runs each workload on both libraries, in turns, and prints a Markdown table."""

import compileall
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.linking import tensorflow_flags, tfe_flags
from benchmarks.sizes import installed_size

HERE = Path(__file__).parent
LIBRARIES = ("tfe", "tensorflow")
Measure = Callable[[Path, str], float]  # Of a folder with the built programs, and a library.


def _number(command: list[str | Path], **variables: str) -> float:
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return float(done.stdout)


def in_c(name: str) -> Measure:
    return lambda folder, library: _number([folder / library, name])


def large(name: str) -> Measure:
    return lambda folder, library: _number([folder / f"large_{library}", name])


def in_python(name: str) -> Measure:
    return lambda folder, library: _number([sys.executable, HERE / "workloads.py", library, name])


def start_up(folder: Path, library: str, *model: Path) -> float:
    start = time.monotonic()  # The same clock as the program's.
    return (_number([folder / library, "first_result", *model]) - start) * 1000


def overlap(folder: Path, library: str) -> float:
    """The MatMul gets one core, so that there is another for the caller on any machine."""
    return _number(
        [folder / library, "overlap"], OPENBLAS_NUM_THREADS="1", TF_NUM_INTRAOP_THREADS="1"
    )


@cache
def _mobilenet(folder: Path) -> Path:
    script = """if True:
        import keras, sys
        image = keras.Input((224, 224, 3), name="x")
        keras.applications.MobileNetV2(input_tensor=image, weights=None).export(sys.argv[1])
    """
    model = folder / "mobilenet"
    subprocess.run([sys.executable, "-c", script, model], capture_output=True, check=True)
    return model


def on_mobilenet(name: str) -> Measure:
    return lambda folder, library: _number([folder / library, name, _mobilenet(folder)])


def mobilenet_start_up(folder: Path, library: str) -> float:
    return start_up(folder, library, _mobilenet(folder))


class Row(NamedTuple):
    title: str
    unit: str
    measure: Measure
    target: float | None  # The highest ratio that is good enough. With None, no ratio is shown.
    turns: int = 3


ROWS = [
    Row("Small op from C", "µs", in_c("small_op"), 0.5),
    Row("The same through a C device", "µs", in_c("forwarded_op"), 0.8),
    Row("Process start to first result", "ms", start_up, 0.8, turns=9),
    Row("Peak memory at first result", "MB", in_c("peak_memory"), 0.15),
    Row("Memory growth over a million ops", "MB", in_c("growth"), None, turns=1),
    Row("Small op from Python", "µs", in_python("small_op"), 0.15, turns=2),
    Row("Tape over 40 small ops, with its gradient", "µs", in_python("tape"), 0.15, turns=2),
    Row("Async MatMul beside own work, share of the time in turn", "", overlap, None, turns=1),
    Row("Training step of a 784-128-10 perceptron, batch 32", "ms", large("train"), 1.0),
    Row("AddV2 on 4 million elements", "ms", large("add"), 1.1),
    Row("MatMul, 1024 by 1024", "ms", large("multiply"), 1.15),
    Row("Softmax on 512 by 1000", "ms", large("softmax"), 1.5),
    Row("Conv2D, 8x56x56x32 by 3x3x32x64", "ms", large("convolve"), 1.4),
    Row("MobileNetV2: process start, load and first result", "ms", mobilenet_start_up, 1.0),
    Row("MobileNetV2: peak memory at first result", "MB", on_mobilenet("peak_memory"), 0.5),
    Row("MobileNetV2: each later result", "ms", on_mobilenet("later_result"), 2.0),
    Row("Installed size, with dependencies", "MB", installed_size, 0.1, turns=1),
]


def build(folder: Path) -> None:
    compileall.compile_dir(HERE.parent / "tfe", quiet=1)  # As pip does when it installs.
    sources = [
        HERE / "workloads.c",
        HERE / "large.c",
        HERE.parent / "examples" / "logging_device.c",
    ]
    subprocess.run(
        ["cc", "-std=c11", "-O2", "-c", *sources, *tfe_flags("--cflags")], cwd=folder, check=True
    )
    linking = [tfe_flags("--libs"), tensorflow_flags("--libs")]
    for library, flags in zip(LIBRARIES, linking, strict=True):
        programs = {library: ["workloads.o", "logging_device.o"], f"large_{library}": ["large.o"]}
        for name, objects in programs.items():
            subprocess.run(["cc", *objects, *flags, "-o", name], cwd=folder, check=True)


def line(row: Row, folder: Path) -> str:
    turns = [[row.measure(folder, library) for library in LIBRARIES] for _ in range(row.turns)]
    ours, theirs = map(min, zip(*turns, strict=True))
    ratio = target = ""
    if row.target:
        ratio = f"{ours / theirs:.2f}"
        target = f"{row.target}{'' if ours / theirs <= row.target else ', missed'}"
    figures = [f"{float(f'{figure:.3g}'):g} {row.unit}".strip() for figure in (ours, theirs)]
    return f"| {' | '.join([row.title, *figures, ratio, target])} |"


def main(words: list[str]) -> None:
    """With words, runs only the rows whose titles hold one."""
    print("| Workload | tfe | TensorFlow | Ratio | Target |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder))
        for row in ROWS:
            if not words or any(word in row.title for word in words):
                print(line(row, Path(folder)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
