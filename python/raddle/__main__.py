"""Prints raddle's version, SIMD level, thread count and devices, or checks the devices."""

import argparse
import sys

import raddle as rd
from raddle._check import command
from raddle._raddle import _search_gpus


def print_summary() -> None:
    print(f"raddle {rd.__version__}")
    print(f"SIMD:    {rd.get_simd_level()} (available: {', '.join(rd.simd_levels())})")
    print(f"threads: {rd.get_num_threads()}")
    print(f"devices: {', '.join(map(str, rd.devices()))}")
    for line in _search_gpus():
        print(f"  {line}")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m raddle", description=__doc__)
    check = parser.add_subparsers(dest="command").add_parser(
        "check", help="test each device against the CPU", description=command.__doc__
    )
    command.add_arguments(check)
    options = parser.parse_args()
    if options.command == "check":
        return command.run(options, check.error)
    print_summary()
    return 0


if __name__ == "__main__":
    sys.exit(main())
