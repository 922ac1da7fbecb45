"""Runs the benchmarks, and prints a Markdown table for each group of jobs.

Running a whole group also updates that group's table and chart in docs/.
"""

import argparse
import platform
import statistics
from collections.abc import Callable, Sequence
from importlib.metadata import version
from math import isnan

import raddle as rd

from benchmarks import (
    adl,
    backward,
    cluster,
    dynamics,
    everyday,
    gradients,
    growth,
    index,
    kernel,
    keys,
    latency,
    math,
    memory,
    models,
    neighbors,
    order,
    ragged,
    report,
    segment,
    small,
)
from benchmarks.harness import Job, Measurement, duration, measure_job, mebibytes
from benchmarks.ported import jobs as ported
from benchmarks.ported import vectors
from benchmarks.programs import tables as programs
from benchmarks.scaling import cores
from benchmarks.scaling import tables as scaling
from benchmarks.sweep.primitives import PRIMITIVES
from benchmarks.sweep.run import sweep

CALLS: dict[str, Sequence[Callable[..., Job]]] = {
    "index": index.JOBS,
    "small": small.JOBS,
    "segment": segment.JOBS,
    "other-segments": segment.OTHER_SHAPES,
    "memory": memory.JOBS,
    "math": math.JOBS,
    "other-math": math.OTHER_SHAPES,
    "order": order.JOBS,
    "other-order": order.OTHER_SHAPES,
    "ragged": ragged.JOBS + keys.JOBS,
    "other-ragged": ragged.OTHER_SHAPES + keys.OTHER_SHAPES,
    "adl": adl.JOBS,
    "neighbors": neighbors.JOBS,
    "other-neighbors": neighbors.OTHER_SHAPES,
    "kernel": kernel.JOBS,
    "other-kernels": kernel.OTHER_SHAPES,
    "launch": [kernel.warm_launch],
}
GROUPS = CALLS | {
    "everyday": everyday.JOBS,
    "ported": ported.JOBS,
    "gradients": gradients.JOBS,
    "models": models.JOBS,
    "other-models": models.OTHER_STEPS,
    "dynamics": dynamics.JOBS,
}
CHARTED = ("index", "segment", "math", "kernel")
TABLES = {
    "backward": backward.table,
    "latency": latency.table,
    "vectors": vectors.table,
    "program-latency": programs.latency_table,
    "cluster": cluster.table,
    "growth": growth.table,
}
# A model of many cores, and a measurement that a full run leaves out because it needs them.
THREADS = ("scaling", "cores")
PACKAGES = ["numpy", "torch", "jax", "numba", "polars", "duckdb", "pyarrow", "awkward", "thinc"]
PACKAGES += ["scipy", "vesin", "pykdtree"]


def cells(result: Measurement, shows_all: bool) -> dict[str, str]:
    row = {
        "job": result.name,
        "raddle": duration(result.ours),
        "fastest peer": result.list_peers(shows_all),
        "ratio": f"{result.ratio:.2f}",
    }
    if not result.is_tiny:
        row["time / copy"] = "" if isnan(result.limit) else f"{result.ours / result.limit:.1f}"
        row["first call"] = duration(result.first_call)
        row["peak MiB"] = mebibytes(result.peak_bytes)
        row["peer's MiB"] = mebibytes(min(result.peer_peaks.values()))
        row["growth: time, memory"] = result.growth
    return row


def summary(results: list[Measurement], shows_all: bool) -> str:
    ratios, text = (
        [result.ratio for result in results],
        report.markdown([cells(result, shows_all) for result in results]),
    )
    return (
        text
        + f"\n\nGeometric mean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}."
        * (len(ratios) > 1)
    )


def program_summary(results: list[Measurement], shows_all: bool) -> str:
    table = report.markdown([programs.cells(result, shows_all) for result in results])
    return f"{table}\n\n{programs.means(results)}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help="groups, parts of jobs' function names, or sweep:PRIMITIVE"
    )
    parser.add_argument("--all-peers", action="store_true", help="show every peer's time")
    options = parser.parse_args()
    names = options.names or [*GROUPS, *programs.GROUPS, *TABLES, "scaling", "sweep"]
    parts = [name for name in names if name not in {*GROUPS, *programs.GROUPS, *TABLES, *THREADS}]

    print(f"{platform.machine()}, {rd.get_simd_level()}, {rd.get_num_threads()} threads")
    print(f"Python {platform.python_version()},", ", ".join(f"{p} {version(p)}" for p in PACKAGES))
    for group, jobs in GROUPS.items():
        chosen = [
            job for job in jobs if group in names or any(part in job.__name__ for part in parts)
        ]
        results = [measure_job(job) for job in chosen]
        if results:
            print(f"\n{group}\n\n{summary(results, options.all_peers)}", flush=True)
        if group in names:
            report.record(group, summary(results, False))
            if group in CHARTED:
                report.draw(group, results)
    for group, members in programs.GROUPS.items():
        results = [
            programs.measure_program(program, scale=1, with_libraries=True)
            for program in members
            if group in names or any(part in program.__name__ for part in parts)
        ]
        if results:
            print(f"\n{group}\n\n{program_summary(results, options.all_peers)}", flush=True)
        if group in names:
            report.record(group, program_summary(results, False))
    for name, table in TABLES.items():
        if name in names:
            text = report.markdown(table())
            print(f"\n{name}\n\n{text}", flush=True)
            report.record(name, text)
    if "scaling" in names:
        text = scaling.summary(scaling.measure_all(CALLS, lambda group, job: True))
        print(f"\nscaling\n\n{text}", flush=True)
        report.record("scaling", text)
    if "cores" in names:
        text = cores.summary(scaling.chosen_calls(CALLS, lambda group, job: group in cores.GROUPS))
        print(f"\ncores\n\n{text}", flush=True)
        report.record("cores", text)
    swept = [name for name in PRIMITIVES if {"sweep", f"sweep:{name}"} & {*names}]
    if swept:
        text = sweep(swept)
        print(f"\nsweep\n\n{text}")
        if "sweep" in names:
            report.record("sweep", text)


if __name__ == "__main__":
    main()
