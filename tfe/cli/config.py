"""Print the flags that build a C program or plugin against tfe."""

import argparse
import re

from tfe.bridge.library import PACKAGE


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="the flags for compiling")
    parser.add_argument("--libs", action="store_true", help="the flags for linking")


def run(options: argparse.Namespace) -> int:
    both = not (options.cflags or options.libs)
    folder, flags = PACKAGE / "lib", []
    if options.cflags or both:
        flags += [f"-I{PACKAGE / 'include'}"]
    if options.libs or both:
        # -Wl would split a path at its commas.
        rpath = ["-Xlinker", f"-rpath={folder}"] if "," in str(folder) else [f"-Wl,-rpath,{folder}"]
        flags += [f"-L{folder}", *rpath, "-ltfe"]
    print(*(re.sub(r"([^\w@%+=:,./\x80-\U0010ffff-])", r"\\\1", flag) for flag in flags))
    return 0
