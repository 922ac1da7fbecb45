"""Runs fuzz targets over a range of seeds, and prints the arguments that repeat each failure."""

import argparse
import faulthandler
import random
import resource
import signal
import sys
import traceback
import warnings
from pathlib import Path

import raddle as rd

import fuzz

parser = argparse.ArgumentParser("python -m fuzz", description=fuzz.__doc__)
parser.add_argument("targets", nargs="*", default=fuzz.TARGETS)
parser.add_argument("--seeds", default="0:20000")
parser.add_argument("--verbose", action="store_true", help="print each seed, to find a crash")
options = parser.parse_args()

# Limit the address space, so that a huge allocation fails instead of exhausting the machine.
pages = int(Path("/proc/self/statm").read_text().split()[0])
resource.setrlimit(resource.RLIMIT_AS, (pages * resource.getpagesize() + (1536 << 20), -1))
rd.set_num_threads(3)
faulthandler.enable()
faulthandler.register(signal.SIGALRM, chain=True)
warnings.simplefilter("ignore")
faults = 0
for name in options.targets:
    for seed in range(*map(int, options.seeds.split(":"))):
        if options.verbose:
            print(name, seed, flush=True)
        signal.alarm(120)
        try:
            fuzz.TARGETS[name](random.Random(seed))
        except KeyboardInterrupt:
            raise
        except BaseException:  # noqa: BLE001 - a Rust panic is not an Exception
            faults += 1
            print(f"{name} --seeds {seed}:{seed + 1}", traceback.format_exc(-2), file=sys.stderr)
sys.exit(f"{faults} faults" if faults else 0)
