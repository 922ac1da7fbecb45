"""Prints the model's figures for each chosen job, and leaves the docs alone."""

import argparse

from benchmarks.__main__ import CALLS
from benchmarks.scaling.tables import measure_all


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("names", nargs="*", help="groups, `paths`, or parts of jobs' names")
    names = parser.parse_args().names

    def is_chosen(group: str, job: str) -> bool:
        return not names or group in names or any(part in job for part in names)

    for _, result in measure_all(CALLS, is_chosen):
        print(" | ".join(f"{title} {cell}" for title, cell in result.cells().items()), flush=True)


if __name__ == "__main__":
    main()
