"""The flags that build a C program against tfe, and against TensorFlow."""

import importlib.util
import shlex
import subprocess
import sys
from functools import cache
from pathlib import Path


@cache
def tfe_flags(which: str) -> list[str]:
    """`which` is "--cflags" or "--libs"."""
    return shlex.split(
        subprocess.check_output([sys.executable, "-m", "tfe", "config", which], text=True)
    )


def tensorflow_flags(which: str) -> list[str]:
    spec = importlib.util.find_spec("tensorflow")
    if not spec or not spec.origin:
        raise ModuleNotFoundError("TensorFlow is not installed; `make parity` installs it")
    folder = Path(spec.origin).parent
    if which == "--cflags":
        return ["-isystem", str(folder / "include")]
    libraries = [str(folder / f"libtensorflow_{name}.so.2") for name in ("cc", "framework")]
    return ["-fuse-ld=gold", *libraries, f"-Wl,-rpath,{folder}"]
