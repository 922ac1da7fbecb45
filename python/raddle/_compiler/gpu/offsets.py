"""Rewrites the loop IR's offsets as sums, with the terms that change least often first.

The accesses of one iteration then share one address, and differ by a constant that the instruction
holds. C compilers do not find this themselves, because 32-bit counters are widened inside the sums.
"""

from __future__ import annotations

import collections
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Const, DType, Operand, Var, ops, vectors


class Sum(NamedTuple):
    """A constant plus multiples of operands. It wraps around as int64 does."""

    terms: dict[Operand, int]
    constant: int = 0

    def plus(self, other: Sum, factor: int) -> Sum:
        terms = dict(self.terms)
        for x, own in other.terms.items():
            terms[x] = _wrapped(terms.get(x, 0) + factor * own)
        return Sum(terms, _wrapped(self.constant + factor * other.constant))


class Offsets:
    """Must see the loops before their operations are expanded."""

    def __init__(self, loops: vectors.Loops, narrow: set[Var]) -> None:
        statements = ir.walk(loops.kernel.top.body)
        assignments = collections.Counter(map(ir.assigned_by, statements))
        self._sums: dict[Operand, Sum] = {}
        self._unclamped: dict[Operand, Operand] = {}
        self._order: dict[Operand, int] = {}
        for nth, statement in enumerate(statements):
            if isinstance(statement, vectors.Load | vectors.AcrossLanes):
                self._order[statement.target] = nth
            elif target := ir.assigned_by(statement):
                self._order[target] = nth
            if not isinstance(statement, ir.Let) or statement.target.dtype is not DType.INT64:
                continue
            target, used = statement.target, (statement.target, *statement.operands)
            if any(isinstance(x, Var) and assignments[x] > 1 for x in used):
                continue
            match statement.op, statement.operands:
                case ops.ADD | ops.SUBTRACT as op, (a, b) if target not in loops.group_lengths:
                    self._sums[target] = self.of(a).plus(self.of(b), 1 if op is ops.ADD else -1)
                case ops.MULTIPLY, (x, Const(factor)) | (Const(factor), x):
                    self._sums[target] = Sum({}).plus(self.of(x), int(factor))
                case ops.MINIMUM, (x, Const(most)) if most >= loops.team and x in narrow:
                    self._unclamped[target] = x

    def of(self, x: Operand) -> Sum:
        if isinstance(x, Const):
            return Sum({}, int(x.value))
        terms, constant = self._sums.get(x, Sum({x: 1}))
        ordered = sorted(terms, key=lambda term: self._order.get(term, -1))
        return Sum({term: terms[term] for term in ordered if terms[term]}, constant)

    def of_active_lanes(self, count: Operand) -> Sum:
        """A number that fits in 32 bits, and selects the same first lanes as ``count``."""
        return self.of(self._unclamped.get(count, count))


def _wrapped(x: int) -> int:
    return (x + 2**63) % 2**64 - 2**63
