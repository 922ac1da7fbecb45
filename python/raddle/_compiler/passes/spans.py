"""Describes how integers change over a *span*: consecutive work-items, or a loop's iterations.

An index such as ``i + 1`` moves by a fixed amount at each step of the span. So a little *setup*
code, which runs once before the span, can tell for how many steps the index stays within bounds.
The results of the setup code that say so are *guards*. A bool guard must be true, and an int64
guard is the greatest number of steps that the span may have.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, Const, DType, For, Let, Op, Operand, Statement, Var, ops

ZERO = Const(0)
# Sums and differences of two numbers up to this size cannot overflow.
_SMALL = 1 << 61
# The limits of a width and of a slope, which keep their products from overflowing.
_MAX_WIDTH, _MAX_SLOPE = 1 << 31, 1 << 20
# A quotient changes too often to be worth tracking, unless its dividend has at most this slope, and
# a constant divisor is at least this large.
_MAX_DIVIDEND_SLOPE, _MIN_DIVISOR = 4, 64
_COMPARISONS = (ops.LESS, ops.LESS_EQUAL, ops.EQUAL, ops.NOT_EQUAL)

Guards = frozenset[Operand]


class Affine(NamedTuple):
    """At step ``t``, a value is ``base + slope * t`` plus 0 to ``width``, if the guards hold.

    The sum wraps around as int64 does. A value of any other dtype has no slope and no width.
    """

    base: Operand
    slope: int = 0
    width: Operand = ZERO
    guards: Guards = frozenset()

    @property
    def is_fixed(self) -> bool:
        return self.slope == 0 and self.width == ZERO


class Span:
    """The affine form of each value of ``body`` that has one, and the setup code of those forms.

    ``known`` has the forms of the values that define the span. ``is_fixed`` says whether an operand
    that ``body`` does not assign has one value throughout the span.

    With ``splits``, the span may also end wherever a comparison or a quotient changes. Between such
    points, ``i < n`` and ``i // n`` are fixed, and ``i % n`` and ``min(i, n)`` are affine.
    """

    def __init__(
        self,
        kernel: ir.Kernel,
        body: list[Statement],
        known: dict[Operand, Affine],
        is_fixed: Callable[[Operand], bool],
        splits: bool,
    ) -> None:
        self._kernel, self._known, self._is_fixed, self._splits = kernel, known, is_fixed, splits
        self._setup: dict[tuple[Op, tuple[Operand, ...], DType], Let] = {}
        self._guards: set[Operand] = set()
        # The operations whose forms hold only up to the next point where the span splits.
        self.piecewise: dict[Let, Affine] = {}
        statements = ir.walk(body)
        self._assignments = Counter(map(ir.assigned_by, statements))
        # A variable that is also assigned before the span may still hold that earlier value.
        outside = set(ir.walk(kernel.top.body)).difference(statements)
        self._assignments.update(self._assignments.keys() & map(ir.assigned_by, outside))
        for statement in statements:
            form = None
            if isinstance(statement, For):
                form = self._of_counter(statement)
            elif isinstance(statement, Let) and self._assignments[statement.target] == 1:
                form = self._of_result(statement)
            if form and abs(form.slope) < _MAX_SLOPE and (target := ir.assigned_by(statement)):
                known[target] = form

    def of(self, x: Operand) -> Affine | None:
        if x in self._known:
            return self._known[x]
        is_assigned = isinstance(x, Var) and x in self._assignments
        return Affine(x) if not is_assigned and self._is_fixed(x) else None

    def emit(self, op: Op, *given: Operand | int, to: DType | None = None) -> Operand:
        """Adds an operation to the setup code, and returns its result. An int means an int64."""
        operands = tuple(Const(x) if isinstance(x, int) else x for x in given)
        match op, operands:
            case (ops.ADD | ops.SUBTRACT, (x, Const(0, DType.INT64))) | (
                ops.ADD,
                (Const(0, DType.INT64), x),
            ):
                return x
            case ops.MULTIPLY, (Const(0, DType.INT64), _):
                return ZERO
        result = op.signature.result
        key = op, operands, to or (result if isinstance(result, DType) else operands[-1].dtype)
        if key not in self._setup:
            position = self._kernel.top.position
            target = self._kernel.new_variable(key[2], position, "setup")
            self._setup[key] = Let(target, op, operands, position=position)
        return self._setup[key].target

    def require(self, *guards: Operand) -> None:
        self._guards.update(guards)

    def prove_indices(self, access: Access) -> bool:
        """Marks the axes whose indices stay within bounds, and returns whether there are any."""
        proved = set()
        for axis, (index, length) in enumerate(
            zip(access.indices, access.array.shape, strict=True)
        ):
            form = self.of(index)
            is_from_end = isinstance(index, Const) and index.value < 0
            if form and not is_from_end and axis not in access.inside_axes:
                last = self.emit(ops.SUBTRACT, self.emit(ops.SUBTRACT, length, 1), form.width)
                self.require(*form.guards, *self._stays(form, 0, last))
                proved.add(axis)
        access.inside_axes |= proved
        return bool(proved)

    def combined_guards(self) -> tuple[Operand, Operand]:
        """Returns whether the span may start, and if so the greatest number of its steps."""
        # The order of the setup code makes the text, and so the disk cache's key, reproducible.
        guards: list[Operand] = [x.target for x in self._setup.values() if x.target in self._guards]
        guards += sorted(self._guards.difference(guards), key=repr)
        conditions = [x for x in guards if x.dtype is DType.BOOL] or [Const(True, DType.BOOL)]
        counts = [x for x in guards if x.dtype is DType.INT64] or [Const(2**63 - 1)]
        return (
            functools.reduce(functools.partial(self.emit, ops.AND), conditions),
            functools.reduce(functools.partial(self.emit, ops.MINIMUM), counts),
        )

    def setup_of(self, *results: Operand) -> list[Statement]:
        """Returns the part of the setup code that these results need."""
        needed, code = set(results), list[Statement]()
        for let in reversed(self._setup.values()):
            if let.target in needed:
                needed.update(let.operands)
                code.append(let)
        return code[::-1]

    def _stays(self, x: Affine, low: Operand | int, high: Operand | int) -> Guards:
        """Returns guards that keep ``base + slope * t`` from ``low`` to ``high``, inclusive."""
        emit = self.emit
        guards = {emit(ops.LESS_EQUAL, low, x.base), emit(ops.LESS_EQUAL, x.base, high)}
        if x.slope:
            room = emit(ops.SUBTRACT, *((high, x.base) if x.slope > 0 else (x.base, low)))
            steps = room if abs(x.slope) == 1 else emit(ops.FLOOR_DIVIDE, room, abs(x.slope))
            guards.add(emit(ops.ADD, steps, 1))
        return frozenset(guards)

    def _stays_small(self, x: Affine) -> Guards:
        return x.guards | self._stays(x, -_SMALL, _SMALL)

    def _with_width(self, base: Operand, slope: int, width: Operand, guards: Guards) -> Affine:
        if width != ZERO:
            guards |= self._stays(Affine(width), 0, _MAX_WIDTH)
        return Affine(base, slope, width, guards)

    def _of_counter(self, loop: For) -> Affine | None:
        start, stop, step = map(self.of, loop.reads)
        if not (start and stop and step and step.is_fixed and start.slope == stop.slope):
            return None
        emit, guards = self.emit, self._stays_small(start) | self._stays_small(stop) | step.guards
        if isinstance(step.base, Const) and step.base.value < 0:
            low, high = emit(ops.ADD, stop.base, 1), emit(ops.ADD, start.base, start.width)
        else:
            low, high = start.base, emit(ops.SUBTRACT, emit(ops.ADD, stop.base, stop.width), 1)
            guards |= {emit(ops.LESS, 0, step.base)}
        width = emit(ops.MAXIMUM, emit(ops.SUBTRACT, high, low), 0)
        return self._with_width(low, start.slope, width, guards)

    def _of_result(self, let: Let) -> Affine | None:
        forms = [form for form in map(self.of, let.operands) if form]
        if len(forms) < len(let.operands) or let.is_math_call:
            return None
        if let.op is ops.COPY:
            return forms[0]
        emit, guards = self.emit, frozenset[Operand]().union(*(x.guards for x in forms))
        bases = [x.base for x in forms]
        if all(x.is_fixed for x in forms):
            return Affine(emit(let.op, *bases, to=let.target.dtype), guards=guards)
        match let.op, forms:
            case ops.ADD, [a, b]:
                width = emit(ops.ADD, a.width, b.width)
                return self._with_width(emit(ops.ADD, *bases), a.slope + b.slope, width, guards)
            case ops.SUBTRACT, [a, b]:
                base = emit(ops.SUBTRACT, emit(ops.SUBTRACT, *bases), b.width)
                width = emit(ops.ADD, a.width, b.width)
                return self._with_width(base, a.slope - b.slope, width, guards)
            case ops.MULTIPLY, [a, b]:
                return self._of_product(*((a, b) if b.is_fixed else (b, a)), guards)
        if not self._splits or any(x.width != ZERO for x in forms):
            return None
        form = self._of_piece(let.op, forms)
        if form:
            form = self.piecewise[let] = form._replace(guards=form.guards | guards)
        return form

    def _of_product(self, x: Affine, factor: Affine, guards: Guards) -> Affine | None:
        known = int(factor.base.value) if isinstance(factor.base, Const) else None
        if not factor.is_fixed or (x.slope and known is None):
            return None
        if x.width != ZERO:
            if known is not None and known < 0:
                return None
            guards |= self._stays(factor, 0, _MAX_WIDTH)
        base, width = (self.emit(ops.MULTIPLY, own, factor.base) for own in (x.base, x.width))
        return self._with_width(base, x.slope * (known or 0), width, guards)

    def _of_piece(self, op: Op, forms: list[Affine]) -> Affine | None:
        """Returns the form of a piecewise affine operation, up to the end of its first piece."""
        emit = self.emit
        match op, forms:
            case _, [a, b] if op in _COMPARISONS:
                return Affine(emit(op, a.base, b.base), guards=self._keeps_order(op, a, b))
            case ops.SELECT, [condition, yes, no]:
                return self._of_choice(condition.base, yes, no)
            case ops.MINIMUM | ops.MAXIMUM, [a, b]:
                sides = (a, b) if op is ops.MINIMUM else (b, a)
                form = self._of_choice(emit(ops.LESS, a.base, b.base), *sides)
                return form._replace(guards=form.guards | self._keeps_order(ops.LESS, a, b))
            case ops.FLOOR_DIVIDE | ops.REMAINDER, [a, b] if b.is_fixed:
                is_small = isinstance(b.base, Const) and b.base.value < _MIN_DIVISOR
                if is_small or abs(a.slope) > _MAX_DIVIDEND_SLOPE:
                    return None
                rest = Affine(emit(ops.REMAINDER, a.base, b.base), a.slope)
                guards = self._stays_small(a) | self._stays(b, 1, _SMALL)
                guards |= self._stays(rest, 0, emit(ops.SUBTRACT, b.base, 1))
                form = rest if op is ops.REMAINDER else Affine(emit(op, a.base, b.base))
                return form._replace(guards=guards)
        return None

    def _of_choice(self, condition: Operand, yes: Affine, no: Affine) -> Affine:
        if yes.slope == no.slope:
            return Affine(self.emit(ops.SELECT, condition, yes.base, no.base), yes.slope)
        # The side that moves is the usual one, as in an index that is clamped at an edge.
        if abs(yes.slope) < abs(no.slope):
            condition, yes = self.emit(ops.XOR, condition, Const(True, DType.BOOL)), no
        return Affine(yes.base, yes.slope, guards=frozenset([condition]))

    def _keeps_order(self, op: Op, a: Affine, b: Affine) -> Guards:
        """Returns guards under which the comparison keeps the result of its first step."""
        emit, guards = self.emit, self._stays_small(a) | self._stays_small(b)
        excess = Affine(emit(ops.SUBTRACT, b.base, a.base), b.slope - a.slope)
        # The result changes where `excess` passes from `edge - 1` to `edge`, or back.
        for edge in {ops.LESS: [1], ops.LESS_EQUAL: [0]}.get(op, [0, 1]):
            is_below = emit(ops.LESS, excess.base, edge)
            low = emit(ops.SELECT, is_below, -2 * _SMALL, edge)
            guards |= self._stays(excess, low, emit(ops.SELECT, is_below, edge - 1, 2 * _SMALL))
        return guards
