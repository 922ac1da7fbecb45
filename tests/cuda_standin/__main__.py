"""Runs a program with `cuda:0`: the real one if there is a driver, or else the stand-in.

Usage: python tests/cuda_standin PROGRAM [ARGUMENT...]
"""

import os
import sys

import installation

if len(sys.argv) < 2:
    sys.exit(__doc__)
if installation.has_real_driver():
    print("CUDA stand-in: using this machine's real driver instead", file=sys.stderr)
elif missing := installation.missing_requirement():
    sys.exit(f"CUDA stand-in: needs {missing}")
else:
    os.environ.update(installation.environment())
os.execvp(sys.argv[1], sys.argv[1:])
