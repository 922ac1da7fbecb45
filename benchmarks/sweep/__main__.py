"""Runs the sweep alone, without the other benchmarks' libraries and without changing the docs."""

import argparse

from benchmarks.sweep.primitives import PRIMITIVES
from benchmarks.sweep.run import sweep

parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
parser.add_argument("names", nargs="*", help=f"some of {', '.join(PRIMITIVES)}; by default all")
parser.add_argument("--quick", action="store_true", help="at most a million elements, no PyTorch")
options = parser.parse_args()
if unknown := set(options.names) - set(PRIMITIVES):
    parser.error(f"{', '.join(sorted(unknown))} is not among the primitives; see --help")
print(f"\n{sweep(options.names or list(PRIMITIVES), options.quick)}")
