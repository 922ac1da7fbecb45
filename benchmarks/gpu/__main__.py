"""Races raddle against the installed peers on a GPU, and prints a table for each group of jobs.

The exit status is 1 if raddle fails, if a peer disagrees with it, or if nothing is timed.
"""

import argparse
import math
import os
import re
import sys
import time

import raddle as rd

from benchmarks.gpu import tables
from benchmarks.gpu.groups import GROUPS, NEED_NUMBA
from benchmarks.gpu.libraries import CONSTRUCTORS
from benchmarks.gpu.race import Settings
from benchmarks.gpu.schedule import Schedule


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def device(text: str) -> str:
    if not re.fullmatch(r"cpu|(cuda|opencl)(:[0-9]+)?", text):
        raise ValueError(text)
    return text if text == "cpu" or ":" in text else f"{text}:0"


def parse_options() -> tuple[argparse.Namespace, dict[str, list[str]]]:
    """Returns the options, and the names of the chosen jobs of each group."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("device", type=device, help="raddle's device, such as cuda:0")
    add("names", nargs="*", help="groups, or parts of jobs' function names")
    add("--scale", type=positive, default=16, help="the most times the CPU's sizes (default: 16)")
    add("--seconds", type=positive, default=570, help="the time budget (default: 570)")
    add("--peers-on", type=device, help="cpu or cuda:N, to race CUDA's peers against OpenCL")
    add("--without", action="append", default=[], choices=CONSTRUCTORS, help="leave out a peer")
    options = parser.parse_intermixed_args()
    if (options.peers_on or "").startswith("opencl"):
        parser.error("no peer runs on OpenCL")

    def jobs_named(text: str) -> set[object]:
        if text in GROUPS:
            return {*GROUPS[text].jobs}
        return {job for group in GROUPS.values() for job in group.jobs if text in job.__name__}

    for text in options.names:
        if not jobs_named(text):
            advice = (
                "it needs Numba" if text in NEED_NUMBA else f"the groups are {', '.join(GROUPS)}"
            )
            parser.error(f"{text!r} names no job; {advice}")
    wanted = set().union(*map(jobs_named, options.names or GROUPS))
    chosen = {name: [j.__name__ for j in GROUPS[name].jobs if j in wanted] for name in GROUPS}
    return options, chosen


def main() -> int:
    started, (options, chosen) = time.time(), parse_options()
    # The worker makes each job's inputs on the host.
    os.environ["RADDLE_DEVICE"] = "cpu"
    libraries = tuple(name for name in CONSTRUCTORS if name not in options.without)
    settings = Settings(options.device, options.peers_on, libraries, options.scale)
    schedule = Schedule(settings, chosen, started + options.seconds)
    schedule.run()

    paragraphs = [f"raddle {rd.__version__}, in {time.time() - started:.0f} s."]
    if schedule.setup:
        paragraphs += tables.paragraphs(options.device, schedule.setup, schedule.results)
    if not options.names and NEED_NUMBA[0] not in GROUPS:
        paragraphs.append("The programs and gradients were left out, because they need Numba.")
    if schedule.pending:
        reason = "" if schedule.problem else " for lack of time"
        paragraphs.append(f"Not run{reason}: {', '.join(name for _, name in schedule.pending)}.")
    print(*filter(None, [*paragraphs, schedule.problem]), sep="\n\n")
    is_timed = any(result.ours > 0 for result in schedule.results)
    return int(not is_timed or bool(schedule.problem) or any(r.failures for r in schedule.results))


if __name__ == "__main__":
    sys.exit(main())
