"""Prints a Markdown table for each group of jobs on a GPU."""

import argparse
import statistics

import numpy as np

from benchmarks.gpu import index, math, segment
from benchmarks.gpu.bench import Bench, sample
from benchmarks.harness import Job

GROUPS = {"index": index.JOBS, "segment": segment.JOBS, "math": math.JOBS}


def report(bench: Bench, name: str, job: Job) -> float:
    answer = sample(job.ours())
    for peer, call in job.peers.items():
        np.testing.assert_allclose(
            sample(call()), answer, job.tolerance, job.tolerance, err_msg=f"{name}: {peer}"
        )
    ours = bench.seconds(job.ours)
    peers = sorted((bench.seconds(call), peer) for peer, call in job.peers.items())
    times = ", ".join(f"{peer} {seconds * 1e3:.3f} ms" for seconds, peer in peers)
    ratio, bandwidth = peers[0][0] / ours, bench.copy_seconds(job.moved_bytes) / ours
    print(f"| {name} | {ours * 1e3:.3f} ms | {times} | {ratio:.2f} | {bandwidth:.0%} |", flush=True)
    return ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("device")
    parser.add_argument("names", nargs="*", help="groups, or parts of jobs' function names")
    parser.add_argument(
        "--scale", type=float, default=16, help="size, as a multiple of the CPU jobs"
    )
    options = parser.parse_args()

    bench = Bench(options.device, options.scale)
    print(
        f"{bench.device}, at {bench.scale:g} times the CPU's sizes; peers on {bench.torch_device}"
    )
    for group, jobs in GROUPS.items():
        chosen = [
            job
            for job in jobs
            if any(name == group or name in job.__name__ for name in options.names or [group])
        ]
        if not chosen:
            continue
        print("\n| job | raddle | peers | ratio | of copy bandwidth |\n|---|---|---|---|---|")
        ratios = []
        for job in chosen:
            ratio = report(bench, str(job.__doc__), job(bench))
            bench.release()
            # Leave add.at out of the mean: the peers use unordered atomics, which is an easier job
            # than raddle's adding in index order.
            if not job.__name__.startswith("add_at"):
                ratios.append(ratio)
        if ratios:
            mean = statistics.geometric_mean(ratios)
            print(f"\n{group}, without add.at: geometric mean {mean:.2f}, worst {min(ratios):.2f}")


main()
