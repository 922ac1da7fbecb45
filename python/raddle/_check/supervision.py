"""Runs a worker process, and ends it if it hangs or runs out of time."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# A worker that reports nothing for this many seconds has hung.
PATIENCE = 45.0
_POLL_SECONDS = 0.05
_OUTPUT_LINES = 12


class Clock:
    """The time that is left for the whole check. ``stop`` takes it all away."""

    def __init__(self, seconds: float) -> None:
        self._start, self._seconds, self._stopped = time.monotonic(), seconds, threading.Event()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._start

    @property
    def left(self) -> float:
        return 0 if self._stopped.is_set() else max(self._seconds - self.elapsed, 0)

    def stop(self) -> None:
        self._stopped.set()


@dataclass
class WorkerRun:
    events: list[dict[str, Any]]
    # How the process crashed or hung. A process that was ended for lack of time has no problem.
    problem: str | None
    # The end of what the process printed.
    output: str


def _crash(status: int) -> str | None:
    if status < 0:
        return f"The process was killed by signal {-status} ({signal.strsignal(-status)})."
    return f"The process exited with status {status}." if status else None


def _watch(process: subprocess.Popen[bytes], events: Path, clock: Clock) -> str | None:
    """Waits for the process to exit or hang, or for the clock to run out. Returns its problem."""
    size, last_event = 0, time.monotonic()
    while clock.left:
        with contextlib.suppress(subprocess.TimeoutExpired):
            return _crash(process.wait(_POLL_SECONDS))
        if (new_size := events.stat().st_size) != size:
            size, last_event = new_size, time.monotonic()
        elif time.monotonic() - last_event > PATIENCE:
            return f"The process hung: it gave no answer for {PATIENCE:g} s."
    return None


def run_worker(task: dict[str, Any], settings: dict[str, str], clock: Clock) -> WorkerRun:
    """Runs ``worker`` on ``task``, with ``settings`` added to its environment."""
    # The worker must import the same raddle as this process, however that was found.
    paths = os.pathsep.join(map(os.path.abspath, sys.path))
    environment = os.environ | settings | {"PYTHONPATH": paths, "RADDLE_DEVICE": "cpu"}
    with tempfile.TemporaryDirectory() as folder:
        events, output = Path(folder, "events"), Path(folder, "output")
        events.touch()
        python = [sys.executable, "-P", "-X", "faulthandler", "-m", "raddle._check.worker"]
        with output.open("wb") as file:
            process = subprocess.Popen(
                [*python, events, json.dumps(task)],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                # Ctrl-C then reaches only this process, and does not look like a worker's crash.
                process_group=0,
            )
        try:
            problem = _watch(process, events, clock)
        finally:
            process.kill()
            # A process that is stuck inside a driver may outlive even this signal.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(1)
        whole_lines = events.read_text().split("\n")[:-1]
        printed = output.read_text(errors="replace").strip().splitlines()
    return WorkerRun([*map(json.loads, whole_lines)], problem, _abridged(printed))


def _abridged(lines: list[str]) -> str:
    """Keeps both ends: a crash's cause comes first in a dump of the stack, but last in a trace."""
    if len(lines) > 2 * _OUTPUT_LINES:
        lines = [*lines[:_OUTPUT_LINES], "...", *lines[-_OUTPUT_LINES:]]
    return "\n".join(line[:300] for line in lines)
