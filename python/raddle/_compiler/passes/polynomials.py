"""Expresses a kernel's integers as polynomials in its ids, loop turns and arguments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import Argument, Const, Id, Let, Operand


class Turn(NamedTuple):
    """How many turns a ``for`` loop has finished. ``value`` is the loop's variable."""

    value: Operand


Symbol = Argument | Id | Turn
Monomial = tuple[Symbol, ...]


@dataclass(frozen=True)
class Polynomial:
    # Each product of symbols, with its coefficient, which is not 0.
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
        """A larger one is no index that a person wrote, and could grow without limit."""
        sizes = (abs(coefficient) for _, coefficient in self.terms)
        return len(self.terms) <= 16 and self.degree <= 6 and max(sizes, default=0) < 2**40

    @property
    def is_fixed(self) -> bool:
        """Whether it has one value throughout a launch."""
        return all(isinstance(x, Argument) for symbols, _ in self.terms for x in symbols)


class Polynomials:
    """Only variables with a single assignment have one. Each read then sees the latest turn."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._known: dict[Operand, Polynomial] = {}
        self._ranges, self._divisions = kernel.ranges, dict(kernel.divisions)
        lets = [statement for statement in ir.walk(kernel.top.body) if isinstance(statement, Let)]
        assignments = Counter(let.target for let in lets)
        for let in lets:
            if assignments[let.target] == 1 and let.target.dtype == "int64":
                if let.op == "copy" and let.operands[0] in self._divisions:
                    self._divisions.setdefault(let.target, self._divisions[let.operands[0]])
                found = self._result(let)
                if found and found.is_small:
                    self._known[let.target] = found

    def of(self, x: Operand) -> Polynomial | None:
        if x.dtype == "int64" and isinstance(x, Argument | Id):
            return Polynomial.of(x)
        if x.dtype == "int64" and isinstance(x, Const):
            return Polynomial.of(int(x.value))
        return self._known.get(x)

    def undivided(self, quotient: Operand, rest: Operand) -> tuple[Polynomial, Polynomial] | None:
        """``x`` and ``d``, if these two are ``divmod(x, d)`` and ``d`` is fixed."""
        match self._divisions.get(quotient), self._divisions.get(rest):
            case ("floor_divide", a, b), ("remainder", c, d):
                dividend, divisor = self.of(a), self.of(b)
                agree = (dividend, divisor) == (self.of(c), self.of(d))
                if agree and dividend and divisor and divisor.is_fixed:
                    return dividend, divisor
        return None

    def _result(self, let: Let) -> Polynomial | None:
        if let.target in self._ranges:
            start, _, step = map(self.of, self._ranges[let.target])
            return start + step * Polynomial.of(Turn(let.target)) if start and step else None
        match let.op, [*map(self.of, let.operands)]:
            case "copy", [source]:
                return source
            case "add", [Polynomial() as a, Polynomial() as b]:
                return a + b
            case "subtract", [Polynomial() as a, Polynomial() as b]:
                return a - b
            case "multiply", [Polynomial() as a, Polynomial() as b]:
                return a * b
        return None

    def count(self, symbol: Id | Turn) -> Polynomial | None:
        """A number that the symbol stays below. No symbol is ever negative."""
        if isinstance(symbol, Id):
            groups, size = (Polynomial.of(Argument(first + symbol.axis)) for first in (0, 3))
            return {"global": groups * size, "local": size, "group": groups}[symbol.kind]
        start, stop, step = map(self.of, self._ranges[symbol.value])
        if not (start and stop and step and step.constant and (stop - start).is_fixed):
            return None
        return stop - start if step.constant > 0 else start - stop
