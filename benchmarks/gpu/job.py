"""One job for a GPU: its inputs on the host, raddle's spelling, and the peers' spellings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import numpy.typing as npt
import raddle as rd

from benchmarks.harness import Call

NDArray = npt.NDArray[Any]
M = 1 << 20

TORCH, INDUCTOR, CUPY, JAX, NUMBA = "PyTorch", "Inductor", "CuPy", "JAX", "Numba-CUDA"
EAGER, COMPILERS = (TORCH, CUPY), (INDUCTOR, JAX)
# Inductor is left out of single calls, where it has nothing to fuse and takes seconds to compile.
SINGLE_CALLS, PROGRAMS = (*EAGER, JAX), (INDUCTOR, JAX, *EAGER)


class Bench:
    """What a job is made from: raddle's device, a scale, and seeded random numbers."""

    def __init__(self, device: str, scale: float, *, shares_torch: bool = False) -> None:
        self.device, self.scale, self.rng = device, scale, np.random.default_rng(0)
        # Whether PyTorch runs on the same device, so that raddle.torch can.
        self.shares_torch = shares_torch

    def size(self, on_cpu: int, power: float = 1) -> int:
        """Scales a CPU job's axis length by `scale**power`. If two axes grow, each takes 0.5."""
        return max(int(on_cpu * self.scale**power), 3)

    def floats(self, *shape: int) -> NDArray:
        return self.rng.random(shape, np.float32)

    def mask(self, density: float, *shape: int) -> NDArray:
        return self.floats(*shape) < density

    def upload(self, value: Any) -> Any:
        """Copies an array, or the values of a ``Ragged``, to raddle's device."""
        if isinstance(value, rd.Ragged):
            return rd.Ragged(self.upload(value.values), value.segments)
        return rd.array(value, device=self.device)

    def ours(self, function: Callable[..., Any], *arrays: Any) -> Callable[[], Call]:
        """Returns a function that uploads the arrays, and gives the call to be timed."""

        def prepare() -> Call:
            uploaded = [*map(self.upload, arrays)]
            return lambda: function(*uploaded)

        return prepare


@dataclass
class Spelling:
    """``function(library, *arrays)``, for each of the named libraries."""

    libraries: Sequence[str]
    function: Callable[..., Any]
    arrays: Sequence[NDArray]
    label: str = ""
    updates: bool = False
    """Whether the function returns its first array, updated, so that JAX may do so in place."""
    dy: NDArray | None = None
    """If given, the call also returns the gradients of the arrays of floats."""


@dataclass
class Job:
    """Nothing is on the device until its contestant runs, so only one at a time needs memory."""

    prepare_ours: Callable[[], Call]
    peers: list[Spelling] = field(default_factory=list)
    moved_bytes: int = 0
    """The bytes that the job must read, plus those that it must write."""
    tolerance: float = 0.0
    may_differ: float = 0.0
    """The share of the results that may be outside the tolerance."""
    is_norm_wise: bool = False
    """Whether the tolerance is relative to a result's typical size, as suits sums that cancel."""


def ids_of(lengths: NDArray) -> NDArray:
    return np.repeat(np.arange(len(lengths)), lengths)
