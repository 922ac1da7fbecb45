"""Times the programs, and makes the rows of their tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    SMALL_SCALE,
    Job,
    Measurement,
    duration,
    measure,
    mebibytes,
    with_growth,
)
from benchmarks.programs import featured, others
from benchmarks.programs.case import Program

GROUPS = {"programs": featured.PROGRAMS, "other-programs": others.PROGRAMS}
# The method of `Case` that runs each library's version.
_SIDES = {"raddle": "run", "Numba": "run_loop"}


def make_job(program: Program, scale: float, with_libraries: bool) -> Job:
    case, peers = program(np.random.default_rng(0), scale), {}
    if with_libraries and program in featured.PROGRAMS:
        # These libraries take seconds to import.
        from benchmarks.programs.libraries import PEERS

        peers = PEERS[program.__name__](*case.arrays)
    # Compile first, so that the peak memory is that of the call and not that of the compiler.
    case.run()
    return Job(
        case.run, peers, tolerance=case.tolerance, may_differ=case.may_differ, loop=case.run_loop
    )


def measure_program(program: Program, scale: float, with_libraries: bool) -> Measurement:
    result = measure(str(program.__doc__), make_job(program, scale, with_libraries))
    return with_growth(result, make_job(program, SMALL_SCALE * scale, with_libraries=False))


def cells(result: Measurement, shows_all: bool) -> dict[str, str]:
    row = {"program": result.name, "raddle": duration(result.ours)}
    if result.peers:
        row["fastest array library"] = result.list_peers(shows_all)
        row["ratio"] = f"{result.ratio:.2f}"
    return row | {
        "Numba loop": duration(result.loop),
        "ratio to loop": f"{result.loop / result.ours:.2f}",
        "peak MiB": mebibytes(result.peak_bytes),
        "growth: time, memory": result.growth,
    }


def means(results: list[Measurement]) -> str:
    ratios = {
        "the array libraries": [result.ratio for result in results if result.peers],
        "the loops": [result.loop / result.ours for result in results],
    }
    return " ".join(
        f"Beside {whom}: geometric mean {statistics.geometric_mean(own):.2f}, worst {min(own):.2f}."
        for whom, own in ratios.items()
        if own
    )


def print_latency(name: str, side: str) -> None:
    """Prints the times of a process's first call and of a later one, both on a tiny batch."""
    program = next(own for group in GROUPS.values() for own in group if own.__name__ == name)
    call = getattr(program(np.random.default_rng(0), 0), side)
    print(timeit.timeit(call, number=1), min(timeit.repeat(call, number=100, repeat=20)) / 100)


def _latencies(program: Program, side: str, bytecode: str) -> tuple[float, float, float]:
    """The times of a first call without a disk cache, of one with it, and of a later call."""
    code = f"import {__name__} as tables; tables.print_latency({program.__name__!r}, {side!r})"
    with tempfile.TemporaryDirectory() as folder:
        settings = os.environ | {
            "RADDLE_CACHE_DIR": folder,
            "NUMBA_CACHE_DIR": folder,
            "PYTHONPYCACHEPREFIX": bytecode,
            "PYTHONDONTWRITEBYTECODE": "",
        }
        root, command = Path(__file__).parents[2], [sys.executable, "-c", code]
        cold, warm = (
            subprocess.check_output(command, cwd=root, env=settings).split() for _ in range(2)
        )
    return float(cold[0]), float(warm[0]), min(float(cold[1]), float(warm[1]))


def latency_rows(programs: list[Program]) -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as bytecode:
        # Let both libraries cache their Python bytecode first, as an installed package would.
        for side in _SIDES.values():
            _latencies(programs[0], side, bytecode)
        for program in programs:
            row = {"program": str(program.__doc__).split(":")[0]}
            for who, side in _SIDES.items():
                cold, warm, later = _latencies(program, side, bytecode)
                row[f"{who}: first call"] = duration(cold)
                row[f"{who}: from disk"] = duration(warm)
                row[f"{who}: later call"] = f"{later * 1e6:.1f} µs"
            yield row


def latency_table() -> list[dict[str, str]]:
    return [*latency_rows([program for group in GROUPS.values() for program in group])]
