"""Print the flags that build a C program or plugin against tfe, or where its files are."""

import argparse
import re

from tfe.bridge.library import PACKAGE

_FOLDERS = {
    "--pkgconfigdir": ("lib/pkgconfig", "the folder for PKG_CONFIG_PATH: tfe.pc, tensorflow.pc"),
    "--cmakedir": ("lib/cmake", "the folder for CMAKE_PREFIX_PATH: the CMake packages"),
    "--tensorflow-libdir": ("lib/tensorflow", "the folder of the stand-ins for libtensorflow"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cflags", action="store_true", help="the flags for compiling")
    parser.add_argument("--libs", action="store_true", help="the flags for linking")
    for flag, (folder, purpose) in _FOLDERS.items():
        parser.add_argument(
            flag, action="append_const", dest="folders", const=PACKAGE / folder, help=purpose
        )


def run(options: argparse.Namespace) -> int:
    if options.cflags or options.libs or not options.folders:
        _print_flags(options)
    for folder in options.folders or []:
        print(folder)
    return 0


def _print_flags(options: argparse.Namespace) -> None:
    both = not (options.cflags or options.libs)
    folder, flags = PACKAGE / "lib", []
    if options.cflags or both:
        flags += [f"-I{PACKAGE / 'include'}"]
    if options.libs or both:
        # -Wl would split a path at its commas.
        rpath = ["-Xlinker", f"-rpath={folder}"] if "," in str(folder) else [f"-Wl,-rpath,{folder}"]
        flags += [f"-L{folder}", *rpath, "-ltfe"]
    print(*(re.sub(r"([^\w@%+=:,./\x80-\U0010ffff-])", r"\\\1", flag) for flag in flags))
