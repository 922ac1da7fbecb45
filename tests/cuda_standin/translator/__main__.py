"""Builds a PTX file into a shared library. The driver runs this once for each new module.

Usage: python translator MODULE.ptx LIBRARY -O0|-O1

Start-up is a large part of its time, so these modules import little besides `re`.
"""

import os
import sys

from c_module import translate
from ptx_syntax import UnsupportedError, parse

# The build puts kernel.h and a library to link against beside this file.
HERE = os.path.dirname(__file__)
GCC = [
    *("gcc", "-w", "-pipe", "-shared", "-fPIC", "-nostdlib", "-mfma", "-mf16c"),
    *("-fno-plt", "-fno-math-errno", "-fno-asynchronous-unwind-tables"),
    # These flags make the results the same at every optimization level.
    *("-ffp-contract=off", "-frounding-math", "-fwrapv", "-fno-strict-aliasing"),
]


def main(ptx_path, library_path, optimization):
    with open(ptx_path) as file:
        ptx = file.read()
    try:
        source = translate(parse(ptx))
    except UnsupportedError as error:
        sys.exit(f"CUDA stand-in: cannot translate {ptx_path}: {error}")
    # conda-forge's Python has no `os.memfd_create`.
    source_file = os.open(f"{library_path}.c", os.O_RDWR | os.O_CREAT | os.O_TRUNC)
    os.unlink(f"{library_path}.c")
    os.write(source_file, source.encode())
    os.lseek(source_file, 0, os.SEEK_SET)
    os.dup2(source_file, sys.stdin.fileno())
    inputs = ["-I", HERE, "-x", "c", "-", "-x", "none", f"{HERE}/libcuda.so.1", "-lgcc"]
    os.execvp("gcc", [*GCC, optimization, *inputs, "-o", library_path])


main(*sys.argv[1:])
