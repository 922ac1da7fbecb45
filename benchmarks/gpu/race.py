"""Compares and times the contestants of a job. This module runs in the worker process."""

import contextlib
import gc
import math
import os
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
import raddle as rd
from raddle._raddle import _profile

from benchmarks import harness
from benchmarks.gpu.groups import GROUPS
from benchmarks.gpu.job import TORCH, Bench, Job, NDArray, Spelling
from benchmarks.gpu.libraries import CONSTRUCTORS, Library
from benchmarks.harness import Call

GIB = 1 << 30
# A batch of calls shares one wait, so that the wait's own latency hardly counts.
BATCH_SECONDS, LARGEST_BATCH = 0.01, 16
TIMING_SECONDS, MOST_BATCHES = 0.25, 25
SAMPLE_SIZE = 1 << 20


@dataclass(frozen=True)
class Settings:
    device: str
    peers_device: str | None
    """By default the peers use ``device`` if it is a real CUDA device, and otherwise the CPU."""
    libraries: tuple[str, ...]
    scale: float


@dataclass
class Setup:
    """What a worker found when it started."""

    device_name: str
    is_simulated: bool
    peers_device: str
    versions: list[str] = field(default_factory=list)
    absences: list[str] = field(default_factory=list)
    bandwidth: float = math.nan
    """The bytes that the fastest copy on raddle's device reads and writes in a second."""


@dataclass
class Result:
    """A job's times in seconds. The worker sends it again after each contestant."""

    group: str
    name: str
    scale: float = math.nan
    moved_bytes: int = 0
    ours: float = math.nan
    first_calls: float = math.nan
    """The total time of the first two calls."""
    peak_bytes: float = math.nan
    peers: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """Why any peer has no time."""
    failures: list[str] = field(default_factory=list)
    """raddle's errors, and disagreements. Any of these withholds the job's ratio."""
    running: str | None = "making the inputs"
    """What the worker is doing, or None once the job is over."""


class Raddle(Library):
    name = "raddle"

    def __init__(self, torch: Library | None) -> None:
        self._torch = torch

    def download(self, array: Any) -> NDArray:
        is_tensor = self._torch and not isinstance(array, rd.Array)
        return self._torch.download(array) if self._torch and is_tensor else np.array(array)

    def wait(self, result: Any) -> None:
        rd.synchronize()
        # raddle.torch queues its work on PyTorch's stream.
        if self._torch and isinstance(result, tuple) and not isinstance(result[0], rd.Array):
            self._torch.wait(result)

    def release(self) -> None:
        rd.empty_cache()


def _batch_seconds(library: Library, call: Call, count: int) -> float:
    started = time.perf_counter()
    for _ in range(count - 1):
        call()
    library.wait(call())
    return (time.perf_counter() - started) / count


def _median_seconds(library: Library, call: Call) -> float:
    """``call`` must have run once already, and the device must be idle.

    Timing ends after ``TIMING_SECONDS`` or ``MOST_BATCHES``, whichever comes first.
    """
    once = _batch_seconds(library, call, 1)
    if once > TIMING_SECONDS:
        return once
    count, end = min(math.ceil(BATCH_SECONDS / once), LARGEST_BATCH), time.time() + TIMING_SECONDS
    times: list[float] = []
    while len(times) < 3 or (len(times) < MOST_BATCHES and time.time() < end):
        times.append(_batch_seconds(library, call, count))
    return statistics.median(times)


def _samples(library: Library, result: Any) -> tuple[NDArray, ...]:
    """The lengths of each array's long axes, and up to a million of its evenly spaced values."""
    samples = []
    for array in result if isinstance(result, tuple) else [result]:
        shape = [length for length in array.shape if length != 1]
        # Numba's arrays can download only contiguous memory.
        if hasattr(array, "copy_to_host"):
            array = library.download(array)
        flat = array.reshape(-1)[:: (math.prod(shape) // SAMPLE_SIZE) | 1]
        samples += [np.array(shape), flat if type(flat) is np.ndarray else library.download(flat)]
    return tuple(sample.copy() for sample in samples)


def _disagreement(job: Job, label: str, theirs: tuple[Any, ...], ours: tuple[Any, ...]) -> str:
    shapes = [[shape.tolist() for shape in side[::2]] for side in (theirs, ours)]
    if shapes[0] != shapes[1]:
        return f"{label} gives the shapes {shapes[0]}, and raddle {shapes[1]}"
    theirs, ours = theirs[1::2], ours[1::2]
    if job.is_norm_wise:
        norms = [np.sqrt(np.mean(np.square(values, dtype=float))) or 1 for values in theirs]
        theirs, ours = (tuple(map(np.divide, side, norms)) for side in (theirs, ours))
    # isclose would round large integers to float64.
    elif not job.tolerance and not job.may_differ:
        is_equal = all(np.array_equal(*pair) for pair in zip(theirs, ours, strict=True))
        return "" if is_equal else f"{label} disagrees with raddle"
    rivals = harness.Job(
        tuple, {label: lambda: theirs}, 0, job.tolerance, may_differ=job.may_differ
    )
    try:
        harness.check("", rivals, ours)
    except AssertionError as error:
        return str(error).removeprefix(": ")
    return ""


def _summary(error: Exception) -> str:
    return f"{type(error).__name__}: {(str(error).strip().splitlines() or [''])[0][:200]}"


def _is_out_of_memory(error: Exception) -> bool:
    text = f"{type(error).__name__} {error}".lower().replace("_", "").replace(" ", "")
    return isinstance(error, MemoryError) or "outofmemory" in text or "resourceexhausted" in text


def _available_host_bytes() -> float:
    available = math.inf
    with contextlib.suppress(OSError, IndexError):
        text = Path("/proc/meminfo").read_text()
        available = 1024 * int(text.split("MemAvailable:")[1].split()[0])
    with contextlib.suppress(OSError, ValueError):
        available = min(available, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return available


class Track:
    """The opened device and peers, on which jobs are raced."""

    def __init__(self, settings: Settings) -> None:
        self.device, self.scale = settings.device, settings.scale
        facts: dict[str, Any] = (
            {"name": "the CPU"} if self.device == "cpu" else _profile(self.device)
        )
        is_simulated = "stand-in" in facts["name"] or "PoCL" in facts.get("toolchain", "")
        is_real_cuda = self.device.startswith("cuda") and not is_simulated
        peers_device = settings.peers_device or (self.device if is_real_cuda else "cpu")
        self.setup = Setup(facts["name"], is_simulated, peers_device)
        # JAX may keep nearly half of the device, and the host holds inputs, plans and a copy.
        self._usable_bytes = min(
            0.5 * (facts.get("free_memory") or math.inf),
            4 * facts.get("largest_block", math.inf),
            0.8 * _available_host_bytes(),
        )
        self.libraries: dict[str, Library] = {}
        for name in settings.libraries:
            self._open(name, None if peers_device == "cpu" else int(peers_device.split(":")[1]))
        self._torch = self.libraries.get(TORCH) if peers_device == self.device else None
        self.raddle = Raddle(self._torch)
        self.setup.bandwidth = self._copy_bandwidth()
        # Each later collection would otherwise walk through all the objects of the peers' modules.
        gc.collect()
        gc.freeze()

    def _open(self, name: str, number: int | None) -> None:
        try:
            library = CONSTRUCTORS[name](number)
            library.download(library.upload(np.ones(1, np.float32)))
        except Exception as error:
            self.setup.absences.append(f"{name} ({_summary(error)})")
        else:
            self.libraries[name] = library
            self.setup.versions.append(f"{library.name} {library.version}")

    def _release(self) -> None:
        gc.collect()
        for library in (self.raddle, *self.libraries.values()):
            library.release()

    def _copy_bandwidth(self) -> float:
        size = max(int(min(self.scale * GIB / 16, self._usable_bytes / 4)) // 4, 1)
        source, target = (rd.ones(size, "float32", device=self.device) for _ in range(2))
        copies: list[tuple[Library, Call]] = [
            (self.raddle, lambda: target.__setitem__(..., source))
        ]
        if self._torch:
            theirs = [self._torch.xp.ones(size, device=self.device) for _ in range(2)]
            copies.append((self._torch, lambda: theirs[0].copy_(theirs[1])))
        for library, copy in copies:
            library.wait(copy())
        return 8 * size / min(_median_seconds(library, copy) for library, copy in copies)

    def _free_bytes(self) -> float:
        is_cuda = self.device.startswith("cuda")
        return float(_profile(self.device)["free_memory"]) if is_cuda else math.nan

    def _run_ours(self, job: Job, result: Result) -> tuple[Any, ...]:
        call = job.prepare_ours()
        self._release()
        rd.synchronize()
        free_bytes, started = self._free_bytes(), time.perf_counter()
        self.raddle.wait(answer := call())
        result.first_calls = time.perf_counter() - started
        # Freed blocks stay in the allocator's cache, so they still count.
        result.peak_bytes = free_bytes - self._free_bytes()
        samples = _samples(self.raddle, answer)
        del answer
        # A second call on one `Segments` may sort its groups, and compile kernels for that order.
        result.first_calls += _batch_seconds(self.raddle, call, 1)
        result.ours = _median_seconds(self.raddle, call)
        return samples

    def _run_peer(
        self, job: Job, library: Library, spelling: Spelling, ours: tuple[Any, ...], result: Result
    ) -> None:
        label, call = str(result.running), library.bind(spelling)
        library.wait(answer := call())
        problem = _disagreement(job, label, _samples(library, answer), ours)
        del answer
        if problem:
            result.failures.append(problem)
        else:
            result.peers[label] = _median_seconds(library, call)

    def _contestants(self, job: Job) -> Iterator[tuple[Library, Spelling]]:
        for spelling in job.peers:
            for name in spelling.libraries:
                if name in self.libraries:
                    yield self.libraries[name], spelling

    def _race(
        self,
        make: Callable[[Bench], Job],
        result: Result,
        deadline: float,
        send: Callable[..., None],
    ) -> None:
        def start(stage: str) -> None:
            result.running = stage
            send(result)
            self._release()

        job = make(Bench(self.device, result.scale, shares_torch=self._torch is not None))
        result.moved_bytes = job.moved_bytes
        start("raddle")
        ours = self._run_ours(job, result)
        for library, spelling in self._contestants(job):
            start(f"{library.name} {spelling.label}".strip())
            if result.peers and time.time() > deadline:
                result.notes.append(f"{result.running} was left out for lack of time")
                continue
            try:
                self._run_peer(job, library, spelling, ours, result)
            except Exception as error:
                if _is_out_of_memory(error):
                    raise
                result.notes.append(f"{result.running} failed with {_summary(error)}")
        if not result.peers and not result.failures:
            start("raddle on the CPU")
            del job
            job = make(Bench("cpu", result.scale))
            on_cpu = _samples(self.raddle, job.prepare_ours()())
            result.failures += filter(None, [_disagreement(job, "the CPU", on_cpu, ours)])
            result.notes.append("no peer ran, so the result was compared with raddle's on the CPU")

    def run(self, group: str, name: str, deadline: float, send: Callable[..., None]) -> Result:
        """Races a job at the largest scale that fits. After ``deadline``, one peer is enough."""
        (make,) = (job for job in GROUPS[group].jobs if job.__name__ == name)
        scale = min(self.scale, self._usable_bytes / GIB / GROUPS[group].gibibytes)
        for retries_left in (2, 1, 0):
            result = Result(group, name, scale)
            try:
                self._race(make, result, deadline, send)
            except Exception as error:
                if _is_out_of_memory(error) and retries_left:
                    scale /= 2
                    continue
                result.failures.append(f"{result.running} failed with {_summary(error)}")
            break
        result.running = None
        return result

    def is_usable(self) -> bool:
        """After some faults, only a new process can use the device again."""
        try:
            return int(rd.asarray(7, device=self.device)) == 7
        except Exception:
            return False


def serve(settings: Settings, connection: Connection) -> None:
    """The worker: sends a ``Setup`` or an error's text, and then races each job that it is sent."""
    # The peers' compilers start processes, which the schedule ends together with this one.
    os.setpgrp()
    warnings.simplefilter("ignore")
    try:
        track = Track(settings)
    except Exception as error:
        connection.send(_summary(error))
        return
    connection.send(track.setup)
    with contextlib.suppress(EOFError):
        while True:
            group, name, deadline = connection.recv()
            connection.send(track.run(group, name, deadline, connection.send))
            connection.send(track.is_usable())
