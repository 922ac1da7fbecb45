"""``RawKernel``: runs a user's C kernel on a GPU."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any, final

import numpy as np

from raddle._api.placement import device_of
from raddle._raddle import CompiledKernel, Device, asarray


@final
class RawKernel:
    """The kernel ``name`` of a C source, launched as ``k[groups, group_size](*args)``.

    The source may use raddle's portable prelude or the device's own dialect. The kernel is compiled
    for the device of its arrays, at the first launch on that device. An array is passed as a
    pointer to its first element and must be C-contiguous; a scalar must have a NumPy type. Each
    argument must match its parameter's type, but nothing checks the kernel's memory accesses.
    ``options`` go to the device's compiler: ``-D`` and ``-I`` work on every device.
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
        """Returns the launcher for ``[groups, group_size]``. Each has one to three dimensions."""
        if not isinstance(grid, tuple) or len(grid) != 2:
            raise TypeError(f"RawKernel: launch it as k[groups, group_size](...), not k[{grid!r}]")

        def launch(*args: Any) -> None:
            device = device_of(*args)
            if device not in self._compiled:
                self._compiled[device] = CompiledKernel(
                    self._source, self._name, device, options=self._options
                )
            # Copy NumPy arguments to the device, and copy back those that the kernel may write.
            on_host = {id(arg): arg for arg in args if isinstance(arg, np.ndarray)}
            if any(np.shares_memory(*pair) for pair in combinations(on_host.values(), 2)):
                raise ValueError(
                    "RawKernel: two NumPy arguments overlap; move their base to the GPU"
                )
            on_device = {
                key: asarray(arg, device=device, order="C") for key, arg in on_host.items()
            }
            for key, arg in on_host.items():
                on_device[key].flags.writeable = arg.flags.writeable
            compiled = self._compiled[device]
            compiled.launch(*grid, tuple(on_device.get(id(arg), arg) for arg in args))
            if not on_host:
                return
            written = {id(arg) for nth, arg in enumerate(args) if compiled.may_write(nth)}
            for key, arg in on_host.items():
                if key in written:
                    arg[...] = on_device[key].numpy()

        return launch

    def __reduce__(self) -> tuple[Any, ...]:
        return RawKernel, (self._source, self._name, self._options)

    def __repr__(self) -> str:
        return f"<RawKernel {self._name!r}>"
