"""The Python workloads. `python workloads.py LIBRARY NAME` prints one number."""

import importlib
import sys
import timeit
from collections.abc import Callable
from typing import Any


def microseconds(function: Callable[[], object], number: int) -> float:
    """Per call, in the quickest of many rounds."""
    return min(timeit.repeat(function, number=number, repeat=50)) / number * 1e6


def small_op(library: Any) -> float:
    x = library.constant([1.0, 2.0, 3.0, 4.0])
    return microseconds(lambda: library.raw_ops.AddV2(x=x, y=x), 1000)


if __name__ == "__main__":
    print(globals()[sys.argv[2]](importlib.import_module(sys.argv[1])))
