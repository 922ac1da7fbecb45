"""Runs the passes over one device's cases, and records what became of each case."""

import time
from dataclasses import dataclass, field

from raddle._check import cases
from raddle._check.case import Case
from raddle._check.supervision import Clock, WorkerRun, run_worker

NO_TIME = "the time ran out"
CUT_SHORT = "the time ran out while this case was running"
# Both sizes are odd, so that no tile divides them. The small one spans several tiles of any kernel.
_SMALL, _LARGE = 20_011, 2_100_013
# A device that loses this many processes is not tested further.
_MOST_RESTARTS = 4


@dataclass(frozen=True)
class Pass:
    name: str
    summary: str
    cases: list[Case]
    size: int
    # The kinds of device that the pass applies to.
    kinds: tuple[str, ...]
    # The pass's claim on the time that is left. Later passes get whatever it does not use.
    weight: int
    settings: dict[str, str] = field(default_factory=dict)


_GPUS = ("cuda", "opencl")
_ALL = ("cpu", *_GPUS)
PASSES = [
    Pass(
        "general",
        "the built-in functions on small arrays",
        cases.BUILT_IN,
        _SMALL,
        _ALL,
        6,
        {"RADDLE_SPECIALIZE_FROM": str(2**60)},
    ),
    Pass("compiled", "compiled kernels and programs", cases.COMPILED, _SMALL, _ALL, 3),
    Pass("torch", "raddle.torch", cases.PYTORCH, _LARGE, ("cuda",), 2),
    Pass(
        "specialized",
        "the specialized kernels",
        cases.BUILT_IN,
        _SMALL,
        _GPUS,
        5,
        {"RADDLE_SPECIALIZE_FROM": "0"},
    ),
    # Only this size keeps enough groups running at once to expose a race on a GPU.
    Pass("large", "those on large arrays", cases.BUILT_IN + cases.COMPILED, _LARGE, _ALL, 2),
]


@dataclass
class Failure:
    name: str
    problems: list[str]
    inputs: list[str] = field(default_factory=list)
    output: str = ""


@dataclass
class DeviceReport:
    """A case's name here starts with its pass, as in ``large/sorting/long_rows``."""

    device: str
    description: str = ""
    passed: list[str] = field(default_factory=list)
    failures: list[Failure] = field(default_factory=list)
    # The names of the cases that were skipped for each reason.
    skipped: dict[str, list[str]] = field(default_factory=dict)
    restarts: int = 0
    # Why no more cases can run, once that is so.
    abandoned: str | None = None

    def skip(self, reason: str, *names: str) -> None:
        for name in names:
            self.skipped.setdefault(reason, []).append(name)

    @property
    def is_good(self) -> bool:
        return bool(self.passed) and not self.failures


def plan(device: str, only: list[str]) -> list[tuple[Pass, list[str]]]:
    """The passes for a device, each with its cases whose full names contain any of ``only``."""
    chosen = [
        (each, [c.name for c in each.cases if any(x in f"{each.name}/{c.name}" for x in only)])
        for each in PASSES
        if device.partition(":")[0] in each.kinds
    ]
    return [(each, names) for each, names in chosen if names]


def _record(report: DeviceReport, prefix: str, run: WorkerRun, pending: list[str]) -> None:
    """Adds a worker's events to the report, and removes the cases it settled from ``pending``."""
    name, inputs, is_open = None, [], False
    for event in run.events:
        match event["kind"]:
            case "opened":
                report.description, is_open = event["description"], True
            case "refused":
                run.problem = event["reason"]
            case "running":
                name, inputs = event["case"], event["inputs"]
            case outcome:
                assert name is not None
                if outcome == "skipped":
                    report.skip(event["reason"], prefix + name)
                elif event["problems"]:
                    report.failures.append(Failure(prefix + name, event["problems"], inputs))
                else:
                    report.passed.append(prefix + name)
                pending.remove(name)
                name, inputs = None, []
    if run.problem:
        stage = prefix + (name or "exit") if is_open else "opening the device"
        report.failures.append(Failure(stage, [run.problem], inputs, run.output))
        if not is_open:
            report.abandoned = "the device did not open"
    elif name:
        report.skip(CUT_SHORT, prefix + name)
    if name:
        pending.remove(name)


def _run_pass(
    report: DeviceReport, each: Pass, pending: list[str], share: float, clock: Clock
) -> None:
    # The worker starts no case after the deadline. Only the clock cuts a case short.
    deadline, prefix = time.time() + share * clock.left, f"{each.name}/"
    task = {"device": report.device, "size": each.size, "deadline": deadline}

    def can_continue() -> bool:
        return bool(pending and clock.left and time.time() < deadline and not report.abandoned)

    while can_continue():
        run = run_worker(task | {"names": pending}, each.settings, clock)
        _record(report, prefix, run, pending)
        report.restarts += can_continue()
        if report.restarts == _MOST_RESTARTS:
            report.abandoned = "the device kept failing"
    report.skip(report.abandoned or NO_TIME, *(prefix + name for name in pending))


def check_device(device: str, only: list[str], clock: Clock) -> DeviceReport:
    """Uses one process at a time, since a GPU in exclusive mode admits no more."""
    report, passes = DeviceReport(device), plan(device, only)
    for position, (each, names) in enumerate(passes):
        share = each.weight / sum(later.weight for later, _ in passes[position:])
        _run_pass(report, each, names, share, clock)
    return report
