"""The part of ``Elements`` that its helpers call back, which they cannot import without a cycle."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

from raddle._compiler.arrays.ir.nodes import Dim, Node, Shape
from raddle._compiler.arrays.lowering.buffers import Buffer, Place, Point
from raddle._compiler.arrays.lowering.nests import Body, Schedule
from raddle._compiler.arrays.lowering.storage import StoragePlan
from raddle._compiler.arrays.lowering.writer import LoopWriter
from raddle._compiler.ir import Operand


class ElementSource(Protocol):
    out: LoopWriter
    plan: StoragePlan
    buffers: dict[Node, Buffer]

    def scalar(self, x: Dim) -> Operand: ...
    def lengths(self, shape: Shape) -> list[Operand]: ...
    def value(self, node: Node, point: Point) -> Operand: ...
    def position(self, place: Place, lanes: int) -> Operand: ...
    def prepare_values(self, requests: Iterable[tuple[Node, Point]]) -> None: ...
    def schedule(
        self,
        key: Any,
        roots: Sequence[Node],
        lengths: Sequence[Operand],
        write: Callable[[Schedule], object],
        is_fold: bool = False,
        is_exact: bool = True,
    ) -> Schedule: ...
    def run_nest(
        self,
        roots: Sequence[Node],
        lengths: Sequence[Operand],
        schedule: Schedule,
        body: Body,
        end_block: Callable[[], None] | None = None,
    ) -> None: ...
