"""The object that ``k.interpret`` gives."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from raddle._compiler.interpreter.arguments import HostArguments, array_type_for
from raddle._compiler.interpreter.scheduling import Group, Launch, indices
from raddle._compiler.passes.intervals import MAX_GROUP_SIZE

if TYPE_CHECKING:
    from raddle._api.argument_types import Integers


class Interpreter:
    """Launches a kernel as plain Python, on NumPy views of its arguments.

    Groups run one after another. Their work-items run in order, each up to its next barrier.
    """

    def __init__(self, function: Callable[..., Any], wraps_integers: bool = False) -> None:
        self._function, self._array_type = function, array_type_for(function, wraps_integers)

    def forall(self, shape: Integers) -> Callable[..., None]:
        """Returns a launcher that runs the kernel once for each index of ``shape``."""
        lengths = _lengths(shape)
        return functools.partial(self._launch, lengths, (1,) * len(lengths), False)

    def __getitem__(self, grid: tuple[Integers, Integers]) -> Callable[..., None]:
        if not isinstance(grid, tuple) or len(grid) != 2:
            raise TypeError(
                "interpret: launch it as k.interpret[groups, group_size](...) or"
                f" k.interpret.forall(shape)(...), not k.interpret[{grid}]"
            )
        groups, size = map(_lengths, grid)
        if len(groups) != len(size):
            raise ValueError(
                f"interpret: the groups have {len(groups)} dimensions, but the group size has"
                f" {len(size)}"
            )
        if not 1 <= (count := math.prod(size)) <= MAX_GROUP_SIZE:
            raise ValueError(
                f"interpret: a group of {count} work-items is outside 1 to {MAX_GROUP_SIZE}"
            )
        return functools.partial(self._launch, groups, size, True)

    def __call__(self, *args: Any, **keywords: Any) -> None:
        raise TypeError(
            "launch it as k.interpret.forall(shape)(...) or k.interpret[groups, group_size](...)"
        )

    def _launch(
        self,
        groups: tuple[int, ...],
        size: tuple[int, ...],
        has_groups: bool,
        /,
        *args: Any,
        **keywords: Any,
    ) -> None:
        host = HostArguments(self._array_type)
        args, keywords = host.view(args), {name: host.view(x) for name, x in keywords.items()}
        launch = Launch(groups, size, has_groups, self._function, args, keywords, self._array_type)
        try:
            for ids in indices(groups):
                Group(launch, ids).run()
        finally:
            host.write_back()


def _lengths(shape: Any) -> tuple[int, ...]:
    lengths = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    if not 1 <= len(lengths) <= 3 or min(lengths) < 0:
        raise ValueError(f"interpret: a launch needs 1 to 3 lengths of 0 or more, not {shape}")
    return lengths
