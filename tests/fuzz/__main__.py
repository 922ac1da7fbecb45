import argparse
import faulthandler
import random
import resource
import signal
import sys
import traceback
import warnings

import fuzz

parser = argparse.ArgumentParser("python -m fuzz", description=fuzz.__doc__)
parser.add_argument("targets", nargs="*", default=fuzz.TARGETS)
parser.add_argument("--seeds", default="0:20000")
parser.add_argument("--verbose", action="store_true", help="print each seed, to find a crash")
options = parser.parse_args()

# A huge request must be refused by the system, and a hang must end the run.
resource.setrlimit(resource.RLIMIT_DATA, (4 << 30, 4 << 30))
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
        except BaseException:  # A Rust panic is no Exception.
            faults += 1
            print(f"{name} --seeds {seed}:{seed + 1}", traceback.format_exc(-2), file=sys.stderr)
sys.exit(f"{faults} faults" if faults else 0)
