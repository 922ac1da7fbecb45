"""Limits raddle to one thread in a ``DataLoader`` worker, as PyTorch limits itself.

Otherwise every worker would start a thread for every core.
"""

from __future__ import annotations

import multiprocessing.util
import sys

import torch
from torch.utils.data._utils import worker

import raddle as rd

# raddle's thread count at import, or None once this process is known to be a worker.
_initial_threads: int | None = rd.get_num_threads()


def _limit_forked_worker(_: object) -> None:
    """Runs before ``worker_init_fn``, which may therefore choose another count."""
    global _initial_threads
    if getattr(multiprocessing.current_process(), "_target", None) is worker._worker_loop:
        _initial_threads = None
        rd.set_num_threads(1)


def limit_spawned_worker() -> None:
    """Limits the threads if this process is a worker in which nobody has chosen a count.

    A spawned process runs no hook when it starts, so each operator calls this.
    """
    global _initial_threads
    if _initial_threads is not None and worker.get_worker_info() is not None:
        if rd.get_num_threads() == _initial_threads:
            rd.set_num_threads(min(_initial_threads, torch.get_num_threads()))
        _initial_threads = None


multiprocessing.util.register_after_fork(sys.modules[__name__], _limit_forked_worker)
