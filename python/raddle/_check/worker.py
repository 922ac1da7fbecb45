"""The process that uses a device. ``supervision`` starts it with a task, and reads its events.

Each event is a line of JSON in a file, because a driver may print to the standard streams.
"""

import contextlib
import ctypes
import json
import re
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import raddle as rd
from raddle._check import cases
from raddle._check.case import Case, Inputs, Results
from raddle._check.cases import pytorch
from raddle._check.comparison import differences
from raddle._raddle import _has_float64, _profile, _search_gpus

Emit = Callable[..., None]


def _cuda_driver() -> str:
    number = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(number))
    text = f"driver for CUDA {number.value // 1000}.{number.value % 1000 // 10}"
    # The rest of this file names the machine that built the driver.
    with contextlib.suppress(OSError):
        release = re.search(r"\d+\.\d+[.\d]*", Path("/proc/driver/nvidia/version").read_text())
        text += f", release {release[0]}" if release else ""
    return text


def _description(device: str) -> str:
    if device == "cpu":
        return (
            f"{rd.get_simd_level()} on {rd.get_num_threads()} threads,"
            " compared with scalar code on 1 thread"
        )
    facts = _profile(device)
    parts = [
        *([] if facts["toolchain"].startswith(facts["name"]) else [facts["name"]]),
        facts["toolchain"],
        *([_cuda_driver()] if device.startswith("cuda") else []),
        f"{facts['processors']} processors, {facts['memory'] / 2**30:.1f} GiB",
        f"groups of up to {facts['largest_group']}",
        f"{facts['shared_memory'] >> 10} KiB of shared memory",
    ]
    return ", ".join(parts)


@contextlib.contextmanager
def _plainest_settings() -> Iterator[None]:
    level, threads = rd.get_simd_level(), rd.get_num_threads()
    rd.set_simd_level("scalar")
    rd.set_num_threads(1)
    try:
        yield
    finally:
        rd.set_simd_level(level)
        rd.set_num_threads(threads)


def _results(case: Case, inputs: Inputs) -> Results:
    """Runs a case, and copies its arrays to the host."""
    results = case.compute(inputs)
    for name, result in results.items():
        if isinstance(result, rd.Array) and result.device != inputs.device:
            raise AssertionError(f"the result `{name}` is on {result.device}")
    return {name: x if isinstance(x, str) else np.asarray(x) for name, x in results.items()}


def _problems(case: Case, inputs: Inputs, emit: Emit) -> list[str]:
    with _plainest_settings() if inputs.device == "cpu" else contextlib.nullcontext():
        expected = _results(case, on_cpu := Inputs("cpu", inputs.size))
    emit("running", case=case.name, inputs=on_cpu.descriptions)
    found = _results(case, inputs)
    if problems := differences(found, expected, case.tolerance, "the CPU"):
        return problems
    emit("running", case=case.name, inputs=on_cpu.descriptions)
    # A cached block would still hold the first run's results, and hide a missing write.
    rd.empty_cache()
    again = _results(case, Inputs(inputs.device, inputs.size))
    return differences(again, found, 0, "the first run on this device")


def _is_usable(device: str) -> bool:
    try:
        return int(rd.asarray(7, device=device)) == 7
    except Exception:
        return False


def _reason_to_skip(case: Case, device: str) -> str | None:
    if case.needs_float64 and not _has_float64(device):
        return "the device has no float64"
    return pytorch.unavailable() if case in cases.PYTORCH else None


def run_cases(emit: Emit, device: str, size: int, names: list[str], deadline: float) -> None:
    try:
        emit("opened", description=_description(device))
    except Exception as error:
        emit("refused", reason=str(error))
        return
    for case in map(cases.BY_NAME.__getitem__, names):
        if time.time() > deadline:
            return
        emit("running", case=case.name, inputs=[])
        if reason := _reason_to_skip(case, device):
            emit("skipped", reason=reason)
            continue
        try:
            emit("finished", problems=_problems(case, Inputs(device, size), emit))
        except Exception:
            emit("finished", problems=[traceback.format_exc(limit=-3).rstrip()])
            # After some faults, only a new process can use the device again.
            if not _is_usable(device):
                return


def list_devices(emit: Emit) -> None:
    problems = [line for line in _search_gpus() if line.startswith("not usable")]
    emit("devices", names=[str(device) for device in rd.devices()], problems=problems)


def main(events_path: str, task: str) -> None:
    with open(events_path, "a", buffering=1) as events:

        def emit(kind: str, **fields: Any) -> None:
            print(json.dumps({"kind": kind, **fields}), file=events)

        if arguments := json.loads(task):
            run_cases(emit, **arguments)
        else:
            list_devices(emit)


if __name__ == "__main__":
    main(*sys.argv[1:])
