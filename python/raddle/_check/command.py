"""Tests each device against the CPU, and prints a report that is fit for a bug tracker.

The exit status is 1 if a case failed, or if no case ran on some device.
"""

import argparse
import math
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NoReturn

from raddle._check import report
from raddle._check.passes import CUT_SHORT, NO_TIME, DeviceReport, Failure, check_device, plan
from raddle._check.supervision import Clock, run_worker


def _device(text: str) -> str:
    if not re.fullmatch(r"cpu|(cuda|opencl)(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not cpu, cuda:N or opencl:N")
    return text if text == "cpu" or ":" in text else f"{text}:0"


def _seconds(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("devices", nargs="*", type=_device, help="by default, every device")
    parser.add_argument(
        "--seconds", type=_seconds, default=110, help="the time limit (default: %(default)s)"
    )
    parser.add_argument(
        "--only",
        action="append",
        metavar="TEXT",
        help="run the cases whose names contain TEXT, such as large/sorting; may be repeated",
    )


def _find_devices(clock: Clock) -> list[str] | None:
    """Prints why any driver is unusable. Returns the devices, or None if the search failed."""
    run = run_worker({}, {}, clock)
    if run.problem or not run.events:
        problem = run.problem or "The time ran out."
        failure = Failure("listing the devices", [problem], output=run.output)
        print(*report.failure_lines(failure), sep="\n")
        print("  To leave out a broken driver, name a device, as in `check cuda:0`.")
        return None
    for problem in run.events[0]["problems"]:
        print(f"A GPU driver is {report.anonymized(problem)}")
    return list(run.events[0]["names"])


def _check_together(devices: list[str], only: list[str], clock: Clock) -> list[DeviceReport]:
    with ThreadPoolExecutor(len(devices)) as pool:
        futures = [pool.submit(check_device, device, only, clock) for device in devices]
        try:
            return [future.result() for future in futures]
        except KeyboardInterrupt:
            clock.stop()
            return [future.result() for future in futures]


def _verdict(reports: list[DeviceReport], clock: Clock) -> str:
    failed = [each.device for each in reports if each.failures]
    untested = [each.device for each in reports if not each.passed and not each.failures]
    late = sum(len(each.skipped.get(why, [])) for each in reports for why in (NO_TIME, CUT_SHORT))
    ran = sum(len(each.passed) for each in reports)
    sentences = [f"FAILED on {', '.join(failed)}."] * bool(failed)
    sentences += [f"NO CASE RAN on {', '.join(untested)}."] * bool(untested)
    sentences = sentences or [f"INCOMPLETE: {ran} cases ran, and passed." if late else "Passed."]
    sentences.append(f"The check took {clock.elapsed:.0f} s.")
    advice = (
        f"\nIt skipped {late} cases for lack of time. Raise the limit with --seconds, or run it"
        "\nagain: compiled kernels are cached, so a second run gets further."
    )
    return " ".join(sentences) + (advice if late else "")


def run(options: argparse.Namespace, refuse: Callable[[str], NoReturn]) -> int:
    clock, only = Clock(options.seconds), options.only or [""]
    for text in only:
        if not plan("cuda", [text]):
            refuse(f"no case has {text!r} in its name; an example is large/sorting/long_rows")
    print(report.heading(), flush=True)
    devices = list(dict.fromkeys(options.devices)) or _find_devices(clock)
    if devices is None:
        return 1
    if devices == ["cpu"] and not options.devices:
        print("No GPU was found, so only the CPU is checked.")
    devices = [device for device in devices if options.devices or plan(device, only)] or devices
    print(f"Checking {', '.join(devices)} for at most {options.seconds:g} s.", flush=True)
    reports = _check_together(devices, only, clock)
    for text in (*map(report.section, reports), _verdict(reports, clock)):
        print(f"\n{text}")
    return int(not all(each.is_good for each in reports))
