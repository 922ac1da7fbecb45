"""Divides a time budget among the jobs, and replaces a worker that overruns or crashes."""

import contextlib
import multiprocessing
import os
import signal
import time
from collections.abc import Iterator
from itertools import chain, zip_longest
from typing import Any

from tqdm import tqdm

from benchmarks.gpu.groups import GROUPS
from benchmarks.gpu.race import Result, Settings, Setup, serve

# Multiples of a job's share of the time that is left. After the first, the job starts no further
# peer if one has a time. After the second, its worker is ended.
SOFT_LIMIT, HARD_LIMIT = 2, 5
# A short job also gets this long, because a new worker costs the imports of all the peers.
LEAST_HARD_SECONDS = 60


class Worker:
    """A process that holds the device. Methods raise EOFError if it dies, or TimeoutError."""

    def __init__(self, settings: Settings) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=serve, args=(settings, theirs))
        self._process.start()
        theirs.close()
        assert self._process.pid
        self._group = self._process.pid

    def send(self, *request: Any) -> None:
        self._connection.send(request)

    def receive(self, deadline: float) -> Any:
        if not self._connection.poll(max(deadline - time.time(), 0)):
            raise TimeoutError
        try:
            return self._connection.recv()
        except ConnectionError as error:
            raise EOFError from error

    def end(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._group, signal.SIGKILL)
        self._process.kill()
        self._process.join(2)


class Schedule:
    """Runs the chosen jobs of each group, and holds their results."""

    def __init__(self, settings: Settings, chosen: dict[str, list[str]], deadline: float) -> None:
        self._settings, self._deadline = settings, deadline
        self._worker: Worker | None = None
        # The groups take turns, so that a run that is cut short still covers them all.
        turns = zip_longest(*([(group, name) for name in chosen[group]] for group in chosen))
        self.pending = [job for job in chain.from_iterable(turns) if job]
        self.results: list[Result] = []
        self.setup: Setup | None = None
        self.problem: str | None = None

    def _started_worker(self) -> Worker:
        if not self._worker:
            self._worker = Worker(self._settings)
            setup = self._worker.receive(self._deadline)
            if isinstance(setup, str):
                raise RuntimeError(setup)
            self.setup = self.setup or setup
        return self._worker

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.end()
        self._worker = None

    def _progress_of_next(self, worker: Worker) -> Iterator[Result]:
        """Races the first pending job, and yields its result after each contestant."""
        weights, now = [GROUPS[group].weight for group, _ in self.pending], time.time()
        share = (self._deadline - now) * weights[0] / sum(weights)
        limit = min(now + max(HARD_LIMIT * share, LEAST_HARD_SECONDS), self._deadline)
        result = Result(*self.pending.pop(0))
        yield result
        try:
            worker.send(result.group, result.name, now + SOFT_LIMIT * share)
            while result.running:
                yield (result := worker.receive(limit))
            if not worker.receive(limit):
                self._end_worker()
        except TimeoutError:
            result.notes.append(f"time ran out during {result.running or 'the cleanup'}")
            self._end_worker()
        except (EOFError, ConnectionError):
            result.failures.append(f"the process died during {result.running or 'the cleanup'}")
            self._end_worker()

    def _run_jobs(self, bar: Any) -> None:
        while self.pending and time.time() < self._deadline:
            bar.set_description("starting the libraries")
            worker, position = self._started_worker(), len(self.results)
            for result in self._progress_of_next(worker):
                self.results[position:] = [result]
                bar.set_description(f"{result.name}: {result.running or 'done'}")
            bar.update(GROUPS[self.results[-1].group].weight)

    def run(self) -> None:
        """Returns by the deadline. Ctrl-C ends the run early, and keeps the results so far."""
        total = sum(GROUPS[group].weight for group, _ in self.pending)
        layout = "{percentage:3.0f}%|{bar:30}| {elapsed}<{remaining} {desc}"
        try:
            with tqdm(total=total, bar_format=layout, smoothing=0) as bar:
                self._run_jobs(bar)
        except (KeyboardInterrupt, TimeoutError):
            pass
        except (RuntimeError, EOFError) as error:
            self.problem = f"The device or a library did not start: {str(error) or 'it crashed'}"
        finally:
            self._end_worker()
