"""``RawKernel``: users' own C on a GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, final

import numpy as np

from raddle._raddle import Array, CompiledKernel, Device, asarray


@final
class RawKernel:
    """The kernel ``name`` of a C source, launched as ``k[groups, group_size](*args)``.

    The source may use raddle's portable prelude or the device's own dialect. It is compiled for the
    device of its arrays, at the first launch there. An array is passed as a pointer to its first
    element and must be C-contiguous; a scalar must have a NumPy type. Each must match its
    parameter's type, but nothing checks the kernel's accesses. ``options`` go to the device's
    compiler: ``-D`` and ``-I`` work on all.
    """

    def __init__(self, source: str, name: str, options: Sequence[str] = ()) -> None:
        if isinstance(options, str):
            raise TypeError(f"RawKernel: options must be a sequence of str, such as [{options!r}]")
        self._options = tuple(options)
        texts = [("source", source), ("name", name), *(("an option", x) for x in self._options)]
        for label, text in texts:
            if not isinstance(text, str):
                raise TypeError(f"RawKernel: {label} must be a str, not {type(text).__name__}")
        self._source, self._name = source, name
        self._compiled: dict[Device | None, CompiledKernel] = {}

    def __getitem__(
        self, grid: tuple[int | Sequence[int], int | Sequence[int]]
    ) -> Callable[..., None]:
        """The launcher for these groups and this group size, each of one to three dimensions."""
        if not isinstance(grid, tuple) or len(grid) != 2:
            raise TypeError(f"RawKernel: launch it as k[groups, group_size](...), not k[{grid!r}]")

        def launch(*args: Any) -> None:
            device = next((arg.device for arg in args if isinstance(arg, Array)), None)
            if device not in self._compiled:
                self._compiled[device] = CompiledKernel(
                    self._source, self._name, device, options=self._options
                )
            # NumPy's arrays follow the others to the device, and come back with what was written.
            hosted = {id(arg): arg for arg in args if isinstance(arg, np.ndarray)}
            if any(np.shares_memory(*pair) for pair in combinations(hosted.values(), 2)):
                raise ValueError(
                    "RawKernel: two NumPy arguments overlap; move their base to the GPU"
                )
            moved = {key: asarray(arg, device=device, order="C") for key, arg in hosted.items()}
            for key, arg in hosted.items():
                moved[key].flags.writeable = arg.flags.writeable
            compiled = self._compiled[device]
            compiled.launch(*grid, tuple(moved.get(id(arg), arg) for arg in args))
            if not hosted:
                return
            written = {id(arg) for nth, arg in enumerate(args) if compiled.may_write(nth)}
            for key, arg in hosted.items():
                if key in written:
                    arg[...] = moved[key].numpy()

        return launch

    def __reduce__(self) -> tuple[Any, ...]:
        return RawKernel, (self._source, self._name, self._options)

    def __repr__(self) -> str:
        return f"<RawKernel {self._name!r}>"
