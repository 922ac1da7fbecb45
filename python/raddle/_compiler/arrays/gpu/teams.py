"""Chooses how many work-items run one group, and how long a group may be before it is cut."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.graph import is_constant
from raddle._compiler.arrays.ir.lengths import upper_bound
from raddle._compiler.arrays.ir.nodes import Node, Program, Region, Shape
from raddle._compiler.arrays.lowering.storage import typical_size
from raddle._compiler.ir import ops

WARP = 32
# Eight float32 fill a sector, the unit in which a GPU reads memory.
_NARROWEST = 8
# Below the first mean length, most of a team would idle. From the second, a whole warp has work.
_TINY_GROUP, _LARGE_GROUP = 3, 128
_SMALL_TEAM = 4
# `team_prelude.h` has the same number.
_MOST_SELECTED = 16


class PieceSizes(NamedTuple):
    # A group of up to this many rows is not cut. A `Segments` already knows whether any group
    # exceeds 256 rows, so that test is free.
    longest: int
    rows: int


class Teams:
    """What a program's shapes say about the teams that suit it."""

    def __init__(self, program: Program, has_warps: bool) -> None:
        found, self._has_warps = [*nodes.walk(program.body)], has_warps
        shapes = [*_shapes(program.body)]
        self._width = _row_width(shapes)
        is_serial = any(isinstance(x, nodes.Loop) and _is_scalar_work(x.body) for x in found)
        self._has_lists = has_warps and not is_serial and not all(map(_is_small, shapes))
        selections = {x.inputs[0] for x in found if _takes_first_few(x)}
        self._has_sort = any(isinstance(x, nodes.ArgSort) and x not in selections for x in found)
        self._is_exact = not any(map(_depends_on_order, found))

    def size(self, mean_length: float | None = None) -> int:
        """The batch's mean length counts only if no result's bits depend on the team's size."""
        if self._width:
            # Each work-item takes up to four columns, and so has several loads in flight.
            return _NARROWEST if self._width == _NARROWEST else 16 if self._width <= 64 else WARP
        if not self._has_lists:
            return 1
        if self._is_exact and mean_length is not None:
            if mean_length < _TINY_GROUP:
                return 1
            if mean_length < _NARROWEST:
                return _SMALL_TEAM
            if mean_length >= _LARGE_GROUP:
                return WARP
        # A larger team has more shared memory for its keys.
        return 16 if self._has_sort else _NARROWEST

    def size_for_pieces(self) -> int:
        return WARP if self._has_lists and not self._width else self.size()

    def piece_sizes(self) -> PieceSizes:
        """A team reads wide rows one after another, and narrow rows a vector at a time."""
        if self._width:
            return PieceSizes(256, 32)
        return PieceSizes(1024, 512) if self._has_warps else PieceSizes(256, 128)


def _shapes(region: Region) -> Iterator[Shape]:
    for node in nodes.walk(region):
        is_store = isinstance(node, nodes.Update | nodes.Write)
        if is_store or isinstance(node, nodes.Reduce):
            yield node.inputs[is_store].shape
        else:
            yield node.shape


def _row_width(shapes: list[Shape]) -> int:
    """The last axis of the largest arrays, if it is fixed and fills a team. Otherwise 0."""
    largest, wide = max(map(typical_size, shapes), default=1), []
    for shape in shapes:
        last = next((length for length in reversed(shape) if length != 1), 1)
        if isinstance(last, int) and last >= _NARROWEST and 4 * typical_size(shape) >= largest:
            wide.append((typical_size(shape), last))
    return max(wide, default=(0, 0))[1]


def _takes_first_few(node: Node) -> bool:
    """Whether a node is a slice such as ``x[:10]``. A team selects those without a full sort."""
    if not isinstance(node, nodes.Index) or len(node.shape) != 1 or len(node.coordinates) != 1:
        return False
    (offset, steps, indices), most = node.coordinates[0], upper_bound(node.shape[0])
    is_prefix = is_constant(offset, 0) and steps == (1,) and not indices
    return is_prefix and isinstance(most, int) and most <= _MOST_SELECTED


def _is_small(shape: Shape) -> bool:
    return not nodes.variable_lengths(shape) and nodes.fixed_size(shape) < 4 * _NARROWEST


def _is_scalar_work(region: Region) -> bool:
    return all(map(_is_small, _shapes(region)))


def _depends_on_order(node: Node) -> bool:
    if isinstance(node, nodes.Reduce | nodes.Scan):
        return node.dtype.is_float and node.op in (ops.ADD, ops.MULTIPLY)
    return (
        isinstance(node, nodes.Update | nodes.Write) and node.dtype.is_float and bool(node.combine)
    )
