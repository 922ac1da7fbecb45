"""Times programs beside their Numba loops. This starts quickly, and leaves the docs alone."""

import argparse

from benchmarks.harness import check
from benchmarks.programs import tables


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.programs", description=__doc__)
    parser.add_argument("names", nargs="*", help="groups, or parts of programs' function names")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of groups")
    parser.add_argument("--libraries", action="store_true", help="add the array libraries")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--check", action="store_true", help="only compare the results")
    mode.add_argument("--latency", action="store_true", help="time first calls and tiny calls")
    options = parser.parse_args()
    names = options.names or tables.GROUPS
    chosen = [
        program
        for group, programs in tables.GROUPS.items()
        for program in programs
        if group in names or any(part in program.__name__ for part in names)
    ]
    if not chosen:
        known = [program.__name__ for group in tables.GROUPS.values() for program in group]
        parser.error(f"choose from {', '.join([*tables.GROUPS, *known])}")

    results, latencies = [], tables.latency_rows(chosen)
    for program in chosen:
        if options.check:
            job = tables.make_job(program, options.scale, options.libraries)
            check(program.__name__, job, job.ours())
            row = {"results": "agree"}
        elif options.latency:
            row = next(latencies)
        else:
            results.append(tables.measure_program(program, options.scale, options.libraries))
            row = tables.cells(results[-1], shows_all=True)
        columns = [f"{title} {cell}" for title, cell in row.items() if title != "program"]
        print(f"{program.__name__:16}", " | ".join(columns), flush=True)
    if len(results) > 1:
        print(tables.means(results))


if __name__ == "__main__":
    main()
