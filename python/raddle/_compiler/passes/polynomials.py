"""Expresses a kernel's integers as polynomials in its ids, loop iterations and arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from raddle._compiler import ir
from raddle._compiler.ir import Argument, Const, DType, For, Id, IdKind, Let, Operand, Var, ops


@dataclass(frozen=True, slots=True)
class Iteration:
    """The number of iterations that the loop with this counter has finished."""

    counter: Var


Symbol = Argument | Id | Iteration
Monomial = tuple[Symbol, ...]


@dataclass(frozen=True)
class Polynomial:
    # Each term is a product of symbols, with a coefficient that is not 0.
    terms: frozenset[tuple[Monomial, int]]

    @staticmethod
    def sum_of(terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        sums: Counter[Monomial] = Counter()
        for symbols, coefficient in terms:
            sums[tuple(sorted(symbols, key=repr))] += coefficient
        return Polynomial(frozenset(term for term in sums.items() if term[1]))

    @staticmethod
    def of(x: int | Symbol) -> Polynomial:
        return Polynomial.sum_of([((), x) if isinstance(x, int) else ((x,), 1)])

    def __add__(self, other: Polynomial) -> Polynomial:
        return Polynomial.sum_of([*self.terms, *other.terms])

    def __neg__(self) -> Polynomial:
        return self * Polynomial.of(-1)

    def __sub__(self, other: Polynomial) -> Polynomial:
        return self + -other

    def __mul__(self, other: Polynomial) -> Polynomial:
        return Polynomial.sum_of((a + b, m * n) for a, m in self.terms for b, n in other.terms)

    @property
    def degree(self) -> int:
        return max((len(symbols) for symbols, _ in self.terms), default=0)

    @property
    def constant(self) -> int | None:
        return None if self.degree else sum(coefficient for _, coefficient in self.terms)

    @property
    def is_small(self) -> bool:
        """Whether the polynomial is small enough to track. Products can grow without limit."""
        sizes = (abs(coefficient) for _, coefficient in self.terms)
        return len(self.terms) <= 16 and self.degree <= 6 and max(sizes, default=0) < 2**40

    @property
    def is_launch_constant(self) -> bool:
        """Whether the polynomial has one value throughout a launch."""
        return all(isinstance(x, Argument) for symbols, _ in self.terms for x in symbols)


class Polynomials:
    """The polynomial of each int64 variable that has one.

    Only a variable with a single assignment has a polynomial. Every read of such a variable sees
    the value from the current iteration of each enclosing loop.
    """

    def __init__(self, kernel: ir.Kernel) -> None:
        self._known: dict[Operand, Polynomial] = {}
        self._loops: dict[Var, For] = {}
        # The `//` or `%` that computed each variable, looking through copies.
        self._divisions: dict[Operand, Let] = {}
        statements = ir.walk(kernel.top.body)
        assignments = Counter(s.target for s in statements if isinstance(s, Let))
        for statement in statements:
            match statement:
                case For(counter):
                    self._loops[counter] = statement
                    start, _, step = map(self.of, statement.reads)
                    if start and step:
                        self._record(counter, start + step * Polynomial.of(Iteration(counter)))
                case Let(Var(_, DType.INT64) as target, op, operands) if assignments[target] == 1:
                    if op in (ops.FLOOR_DIVIDE, ops.REMAINDER):
                        self._divisions[target] = statement
                    elif op is ops.COPY and operands[0] in self._divisions:
                        self._divisions[target] = self._divisions[operands[0]]
                    self._record(target, self._result(statement))

    def of(self, x: Operand) -> Polynomial | None:
        if x.dtype is not DType.INT64:
            return None
        if isinstance(x, Var):
            return self._known.get(x)
        return Polynomial.of(int(x.value) if isinstance(x, Const) else x)

    def match_divmod(
        self, quotient: Operand, remainder: Operand
    ) -> tuple[Polynomial, Polynomial] | None:
        """Returns ``(x, d)`` if the operands are ``x // d`` and ``x % d``, for a launch constant
        ``d``."""
        match self._divisions.get(quotient), self._divisions.get(remainder):
            case Let(_, ops.FLOOR_DIVIDE, (a, b)), Let(_, ops.REMAINDER, (c, d)):
                dividend, divisor = self.of(a), self.of(b)
                agree = (dividend, divisor) == (self.of(c), self.of(d))
                if agree and dividend and divisor and divisor.is_launch_constant:
                    return dividend, divisor
        return None

    def upper_bound(self, symbol: Id | Iteration) -> Polynomial | None:
        """Returns a launch constant that exceeds every value of the symbol, if one is known.

        The lower bound of every symbol is 0.
        """
        if isinstance(symbol, Id):
            groups = Polynomial.of(ir.GROUP_COUNTS[symbol.axis])
            size = Polynomial.of(ir.GROUP_SIZES[symbol.axis])
            bounds = {IdKind.GLOBAL: groups * size, IdKind.LOCAL: size, IdKind.GROUP: groups}
            return bounds[symbol.kind]
        start, stop, step = map(self.of, self._loops[symbol.counter].reads)
        if not (start and stop and step and step.constant and (stop - start).is_launch_constant):
            return None
        return stop - start if step.constant > 0 else start - stop

    def _record(self, variable: Var, polynomial: Polynomial | None) -> None:
        if polynomial and polynomial.is_small:
            self._known[variable] = polynomial

    def _result(self, let: Let) -> Polynomial | None:
        match let.op, [*map(self.of, let.operands)]:
            case ops.COPY, [source]:
                return source
            case ops.ADD, [Polynomial() as a, Polynomial() as b]:
                return a + b
            case ops.SUBTRACT, [Polynomial() as a, Polynomial() as b]:
                return a - b
            case ops.MULTIPLY, [Polynomial() as a, Polynomial() as b]:
                return a * b
        return None
