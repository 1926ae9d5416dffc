"""The Python workloads. `python workloads.py LIBRARY NAME` prints one number."""

import importlib
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

SECONDS = 3


def microseconds(function: Callable[[], object], number: int) -> float:
    """Per call, in the quickest round. Both libraries get the same time to find a quiet moment."""
    rounds, end = [], time.monotonic() + SECONDS
    while time.monotonic() < end:
        rounds.append(timeit.timeit(function, number=number))
    return min(rounds) / number * 1e6


def small_op(library: Any) -> float:
    x = library.constant([1.0, 2.0, 3.0, 4.0])
    return microseconds(lambda: library.raw_ops.AddV2(x=x, y=x), 1000)


def tape(library: Any) -> float:
    """Forty small ops on a tape, and their gradient."""
    x, ops = library.constant([0.1, 0.2, 0.3, 0.4]), library.raw_ops

    def differentiate() -> None:
        with library.GradientTape() as recorder:
            recorder.watch(x)
            y = x
            for _ in range(10):
                y = ops.Tanh(x=ops.Sub(x=ops.AddV2(x=ops.Mul(x=y, y=x), y=x), y=y))
        recorder.gradient(y, x)

    return microseconds(differentiate, 10)


if __name__ == "__main__":
    print(globals()[sys.argv[2]](importlib.import_module(sys.argv[1])))
