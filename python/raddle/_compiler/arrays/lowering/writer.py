"""Collects statements of the loop IR, without repeating any, and estimates what they cost."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from raddle._compiler import ir
from raddle._compiler.arrays.ir import folding
from raddle._compiler.ir import Const, DType, Op, Operand, Position, Statement, Var, ops, vectors
from raddle._compiler.ir.vectors import Address, LaneOp, Memory, MemoryKind, Slab

T = TypeVar("T")
INT64, BOOL = DType.INT64, DType.BOOL
# The length that the cost model assumes for an axis whose length varies.
TYPICAL_LENGTH = 32
_SLOW = {ops.DIVIDE: 6, ops.SQRT: 8, ops.MINIMUM: 2, ops.MAXIMUM: 2, ops.COPY: 0, ops.BITCAST: 0}


class Target(NamedTuple):
    has_vectors: bool
    has_float64: bool
    # The most bytes of one array that are kept on the stack, and of all such arrays.
    stack_array_bytes: int
    stack_bytes: int
    # Whether one instruction can load any part of a vector of bytes.
    has_byte_masks: bool = False
    # The same for elements of four or eight bytes.
    has_word_masks: bool = False
    # On a GPU, the work-items that run one group, and so the lanes of every vector. 0 on the CPU.
    team: int = 0
    # Whether the lanes of a vector can exchange values.
    has_shuffles: bool = True


class _Scope(NamedTuple):
    """The statements of one body, and the values that they have computed."""

    body: list[Statement]
    # How often the body runs for one group.
    frequency: float
    known: dict[Any, Any]
    variables: set[Operand]
    # Whether statements may move to the enclosing scope. This holds for the body of a loop, whose
    # enclosing scope (the preheader) runs only if the loop has an iteration.
    can_hoist: bool = False


class LoopWriter:
    def __init__(self, target: Target, position: Position, slot_count: int) -> None:
        self.target, self.position = target, position
        self.kernel = ir.Kernel(ir.Block([], position=position), 1, slot_count=slot_count)
        # The group number that errors report. It is 0 during work that all groups share.
        self.group: Operand = Const(0)
        self.memories: list[Memory] = []
        self.slabs: dict[Memory, Slab] = {}
        # The memories that a scatter stores into.
        self.written: set[Memory] = set()
        # The estimated cycles for one group.
        self.cost = 0.0
        # Whether the statements are written only to find their cost.
        self.is_trial = False
        self._scopes = [_Scope(self.kernel.top.body, 1.0, {}, set())]
        self._mutable: set[Operand] = set()

    @property
    def body(self) -> list[Statement]:
        return self._scopes[-1].body

    def remembered(self, key: Any, compute: Callable[[], T]) -> T:
        """Computes a value, unless a statement that has certainly run has computed it."""
        if (known := self.recall(key)) is None:
            known = self._scopes[-1].known[key] = compute()
        return known  # type: ignore[no-any-return]

    def recall(self, key: Any) -> Any:
        for scope in reversed(self._scopes):
            if key in scope.known:
                return scope.known[key]
        return None

    def hoisted(self, key: Any, reads: Iterable[Operand | None], write: Callable[[], T]) -> T:
        """Like ``remembered``, but moves a statement out of a loop that cannot change its value."""
        if not (self._scopes[-1].can_hoist and self._scopes[-1].variables.isdisjoint(reads)):
            return self.remembered(key, write)
        loop = self._scopes.pop()
        try:
            return self.remembered(key, write)
        finally:
            self._scopes.append(loop)

    def append(self, kind: Callable[..., Statement], *fields: Any, cost: float = 1) -> None:
        self.body.append(kind(*fields, position=self.position))
        self.cost += cost * self._scopes[-1].frequency

    def fresh(self, dtype: DType, lanes: int = 0, name: str = "t") -> Var:
        variable = self.kernel.new_variable(dtype, self.position, name)
        variable.lanes = lanes
        self._scopes[-1].variables.add(variable)
        return variable

    def variable(self, first: Operand, lanes: int = 0) -> Var:
        """A variable that ``assign`` can change."""
        self._mutable.add(variable := self.fresh(first.dtype, lanes, "v"))
        self.assign(variable, first)
        return variable

    def assign(self, variable: Var, value: Operand) -> None:
        self.append(ir.Let, variable, ops.COPY, (value,), cost=0)

    def snapshot(self, variable: Operand) -> Operand:
        """The current value of a variable, which later assignments do not change."""
        if variable not in self._mutable:
            return variable
        self.append(
            ir.Let,
            copy := self.fresh(variable.dtype, ir.lanes_of(variable)),
            ops.COPY,
            (variable,),
            cost=0,
        )
        return copy

    def __call__(self, op: Op, *given: Operand | float, to: DType | None = None) -> Operand:
        """Writes an operation. A Python number takes the dtype of the last operand, or int64."""
        dtype = next((x.dtype for x in reversed(given) if not isinstance(x, int | float)), INT64)
        operands = tuple(Const(x, dtype) if isinstance(x, int | float) else x for x in given)
        result = op.signature.result
        to = to or (result if isinstance(result, DType) else dtype)
        if not dtype.is_float and (simpler := _simplified(op, operands, to)):
            return self.snapshot(simpler)

        def write() -> Operand:
            target = self.fresh(to, ir.lanes_of(*operands))
            cost = self.operation_cost(op, operands, target.lanes)
            self.append(ir.Let, target, op, operands, cost=cost)
            return target

        if not self._mutable.isdisjoint(operands):
            return write()
        # The key holds a float as text, because 0.0 equals -0.0.
        texts = [repr(x.value) for x in operands if isinstance(x, Const)] * dtype.is_float
        return self.hoisted((op, operands, to, *texts), operands, write)

    def operation_cost(self, op: Op, operands: tuple[Operand, ...], lanes: int) -> float:
        dtype = operands[-1].dtype
        if dtype.is_float and op.is_math_function:
            return 40
        if op in (ops.FLOOR_DIVIDE, ops.REMAINDER, ops.FMOD):
            return 4 if isinstance(operands[1], Const) else 12 * max(lanes, 1)
        if not lanes:
            return _SLOW.get(op, 1) * (0.5 if dtype.is_float else 0.3)
        return _SLOW.get(op, 1) * max(1, lanes * dtype.size / 64)

    def cast(self, x: Operand, to: DType) -> Operand:
        return x if x.dtype is to else self(ops.CAST, x, to=to)

    def across(
        self, op: LaneOp, dtype: DType, lanes: int, *operands: Operand, picks: Sequence[int] = ()
    ) -> Operand:
        operands = tuple(map(self.snapshot, operands))

        def write() -> Operand:
            target = self.fresh(dtype, lanes)
            self.append(vectors.AcrossLanes, target, op, operands, tuple(picks))
            return target

        return self.hoisted((op, lanes, operands, *picks), operands, write)

    def ramp(self, lanes: int) -> Operand:
        return self.across(LaneOp.RAMP, INT64, lanes)

    def first_lanes(self, count: Operand, lanes: int) -> Operand:
        return self.across(LaneOp.FIRST, BOOL, lanes, count)

    def count(self, mask: Operand) -> Operand:
        return (
            self.across(LaneOp.COUNT, INT64, 0, mask)
            if ir.lanes_of(mask)
            else self.cast(mask, INT64)
        )

    def fold_lanes(self, op: Op, x: Operand) -> Operand:
        """Folds the upper half of the lanes into the lower half, until one is left."""
        lanes = ir.lanes_of(x)
        if x.dtype is BOOL and op is not ops.XOR:
            return self(ops.LESS, lanes - 1 if op is ops.AND else 0, self.count(x)) if lanes else x
        while lanes > 1:
            lanes //= 2
            low, high = (
                self.across(LaneOp.SHUFFLE, x.dtype, lanes * (lanes > 1), x, x, picks=picks)
                for picks in (range(lanes), range(lanes, 2 * lanes))
            )
            x = self(op, low, high)
        return x

    def scan_lanes(self, op: Op, x: Operand, neutral: Const) -> Operand:
        """The running fold of a vector's lanes, in as many steps as the lane count has bits."""
        lanes, distance = ir.lanes_of(x), 1
        padding = self.snapshot(self.variable(neutral, lanes))
        while distance < lanes:
            picks = range(lanes - distance, 2 * lanes - distance)
            x = self(op, self.across(LaneOp.SHUFFLE, x.dtype, lanes, padding, x, picks=picks), x)
            distance *= 2
        return x

    def last_lane(self, x: Operand) -> Operand:
        """A vector that repeats the last lane of another."""
        lanes = ir.lanes_of(x)
        return self.across(LaneOp.SHUFFLE, x.dtype, lanes, x, x, picks=[lanes - 1] * lanes)

    def synchronize(self) -> None:
        """Orders the lanes' earlier accesses before their later ones. Only a team needs this."""

    def storing(self) -> contextlib.AbstractContextManager[None]:
        """Encloses stores to memory that other lanes may access before or after them."""
        return contextlib.nullcontext()

    def load(self, address: Address, dtype: DType, lanes: int, cost: float = 1) -> Operand:
        def write() -> Operand:
            target = self.fresh(dtype, lanes)
            self.append(vectors.Load, target, address, cost=cost)
            return target

        # A load can move or be reused only if nothing changes the memory.
        if address.memory.kind is not MemoryKind.ARGUMENT or address.memory in self.written:
            return write()
        reads = address.offset, address.indices, address.active, address.extent
        return self.hoisted((address, dtype, lanes), reads, write)

    def memory(self, kind: MemoryKind, number: int, name: str = "") -> Memory:
        self.memories.append(Memory(name or f"{kind.value}{len(self.memories)}", kind, number))
        return self.memories[-1]

    def fail_unless(self, condition: Operand, check: ir.Check, *shown: Operand) -> None:
        with self.branch(condition) as (_, otherwise), otherwise:
            self.fail(check, *shown)

    def fail(self, check: ir.Check, *shown: Operand) -> None:
        # Later statements may rely on the check, so they must not move above it.
        self._scopes[:] = [scope._replace(can_hoist=False) for scope in self._scopes]
        self.kernel.checks.append(check)
        padded = (*(self.cast(x, INT64) for x in shown), Const(0), Const(0))[:2]
        self.append(vectors.Fail, len(self.kernel.checks) - 1, self.group, padded, cost=0)

    @contextlib.contextmanager
    def inside(
        self, body: list[Statement], frequency: float = 1, can_hoist: bool = False
    ) -> Iterator[None]:
        frequency *= self._scopes[-1].frequency
        self._scopes.append(_Scope(body, frequency, {}, set(), can_hoist))
        try:
            yield
        finally:
            self._scopes.pop()

    @contextlib.contextmanager
    def branch(self, condition: Operand, chance: float = 1) -> Iterator[tuple[Any, Any]]:
        """Gives a context manager for each side. ``chance`` is that of the first side."""
        then: list[Statement] = []
        otherwise: list[Statement] = []
        self.append(ir.If, condition, then, otherwise)
        yield self.inside(then, chance), self.inside(otherwise, 1 - chance)

    @contextlib.contextmanager
    def loop(
        self, start: Operand, stop: Operand, step: int = 1, trips: float | None = None
    ) -> Iterator[Var]:
        if trips is None and isinstance(start, Const) and isinstance(stop, Const):
            trips = math.ceil((stop.value - start.value) / step)
        body: list[Statement] = []
        start, stop = self.snapshot(start), self.snapshot(stop)
        with self.branch(self(ops.LESS, start, stop)) as (preheader, _), preheader:
            with self.inside(body, TYPICAL_LENGTH / step + 0.5 if trips is None else trips, True):
                self.cost += self._scopes[-1].frequency
                yield (counter := self.fresh(INT64, name="i"))
            self.append(ir.For, counter, start, stop, Const(step), body, cost=3)

    @contextlib.contextmanager
    def blocked_loop(
        self, stop: Operand, step: int, block: int, end_block: Callable[[], None]
    ) -> Iterator[Var]:
        """A loop from 0 that runs ``end_block``, and polls, after each ``block`` iterations."""
        whole, size = ir.Block([], position=self.position), block * step
        self.body.append(whole)
        trips = stop.value / step if isinstance(stop, Const) else None
        with self.inside(whole.body), self.loop(Const(0), stop, size, trips=1) as start:
            full = self(ops.ADD, start, size)
            with self.loop(start, self(ops.MINIMUM, full, stop), step, trips) as counter:
                yield counter
            with self.branch(self(ops.LESS_EQUAL, stop, full)) as (done, goes_on):
                with done:
                    self.append(ir.Exit, whole, cost=0)
                with goes_on:
                    end_block()
                    self.append(vectors.Poll, 256)

    def poll_every(self, period: int, counter: Operand) -> None:
        """Polls whenever a counter is about to reach a multiple of ``period``, a power of two."""
        phase = self(ops.AND, self(ops.ADD, counter, 1), period - 1)
        with self.branch(self(ops.NOT_EQUAL, phase, 0)) as (_, rarely), rarely:
            self.append(vectors.Poll, 256)

    def cost_of(self, write: Callable[[], object]) -> float:
        """Finds what some statements cost, and discards them."""
        saved = self.cost, self.is_trial, self.kernel.variable_count
        self.cost, self.is_trial = 0.0, True
        self._scopes.append(_Scope([], 1.0, {}, set()))
        write()
        self._scopes.pop()
        cost = self.cost
        self.cost, self.is_trial, self.kernel.variable_count = saved
        return cost


def _simplified(op: Op, operands: tuple[Operand, ...], to: DType) -> Operand | None:
    values = [x.value for x in operands if isinstance(x, Const)]
    if len(values) == len(operands):
        value = folding.fold(op, values, operands[0].dtype)
        return None if value is None else Const(folding.represent(value, to), to)
    if op in (ops.ADD, ops.MULTIPLY):
        for this, other in (operands, operands[::-1]):
            if isinstance(this, Const) and this.value == (op is ops.MULTIPLY):
                return other
            if isinstance(this, Const) and this.value == 0:
                return this
    return None
