"""The object that a CUDA kernel's ``interpret`` gives."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from raddle._compiler.interpreter import Interpreter
from raddle.compat.numba._device_arrays import unwrapped
from raddle.compat.numba._grids import Sizes, reversed_grid
from raddle.compat.numba._plain_python import DYNAMIC_SHARED, DynamicSharedMemory


@dataclass
class CudaInterpreter:
    """Launches a kernel as plain Python, as ``k.interpret[blocks, threads](...)``."""

    function: Callable[..., Any]
    # Checks the arguments, and casts the numbers, as the kernel's signatures ask.
    convert: Callable[[list[Any]], Any]
    forall_block_size: int

    def __getitem__(self, configuration: tuple[Any, ...]) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or len(configuration) not in (2, 3, 4):
            raise ValueError("launch it as k.interpret[blocks, threads](...)")
        return self._configure(*configuration)

    def forall(
        self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        if ntasks == 0:
            return lambda *args: None
        threads = tpb or min(ntasks, self.forall_block_size)
        return self._configure(-(-ntasks // threads), threads, stream, sharedmem)

    def _configure(
        self, blocks: Sizes, threads: Sizes, stream: object = 0, sharedmem: int = 0
    ) -> Callable[..., None]:
        launcher = Interpreter(self.function, wraps_integers=True)[reversed_grid(blocks, threads)]
        return functools.partial(self._launch, launcher, sharedmem)

    def _launch(self, launcher: Callable[..., None], shared_bytes: int, *args: Any) -> None:
        token = DYNAMIC_SHARED.set(DynamicSharedMemory(shared_bytes))
        try:
            # Numba's integers wrap around, and its floats overflow, without a warning.
            with np.errstate(all="ignore"):
                launcher(*self.convert([*map(unwrapped, args)]))
        finally:
            DYNAMIC_SHARED.reset(token)
