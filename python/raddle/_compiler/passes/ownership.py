"""Proves that only one work-item updates each element, so that ``a[j] += v`` needs no atomic.

An index such as ``i * width + j`` is a number in a mixed radix, whose digits are ids and loop
iterations. If each digit's weight exceeds the largest sum of the lower digits, then different
digits give different indices. An array is *owned* if all its updates use the same such indices,
and the digits of those indices include every id.

The proof may need conditions on sizes and addresses, which become the kernel's ``Assumptions``. A
launch that breaks an assumption runs a second variant, compiled without assumptions.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.ir import Access, Argument, Id, IdKind, Space, Statement, Update
from raddle._compiler.passes.polynomials import Polynomial, Polynomials

ZERO, ONE = Polynomial.of(0), Polynomial.of(1)
# A condition holds if at least one of its polynomials is 0 or more.
Condition = tuple[Polynomial, ...]


class Digit(NamedTuple):
    weight: Polynomial
    # The number of values that the digit can take, if that is known.
    radix: Polynomial | None
    # The id that the digit stands for, or None for a loop iteration.
    id: Id | None
    # A digit `d` with a negative weight is replaced by `radix - 1 - d`, whose weight is positive.
    is_reversed: bool


class MixedRadixIndex(NamedTuple):
    # The value of the index when every digit is 0.
    lowest: Polynomial
    # The digits, in order of increasing weight.
    digits: tuple[Digit, ...]


def resolve_updates(kernel: ir.Kernel) -> None:
    """Replaces each ``Update`` with its atomic form, or its other form if the array is owned."""
    statements = ir.walk(kernel.top.body)
    updated = {s.array.name: s.array for s in statements if isinstance(s, Update)}
    if not updated:
        return
    # The atomic form of every `Update` is among these accesses, as is every explicit atomic.
    atomics = [s for s in statements if isinstance(s, Access) and s.kind.is_atomic]
    atomic_arguments = {s.array.argument for s in atomics if s.array.argument is not None}
    polynomials, assumptions, owned = Polynomials(kernel), kernel.assumptions, set()
    for name, array in updated.items():
        accesses = [access for access in atomics if access.array.name == name]
        conditions = _conditions_of_ownership(accesses, polynomials, kernel.ndim)
        if conditions is None:
            continue
        if not kernel.may_assume and (conditions or array.argument is not None):
            continue
        owned.add(name)
        assumptions.inequalities.extend([*map(_for_launcher, own)] for own in conditions)
        if array.argument is not None:
            assumptions.distinct.append(array.argument)
            others = atomic_arguments - {array.argument}
            assumptions.disjoint.extend((array.argument, other) for other in others)

    def resolved(statement: Statement) -> list[Statement]:
        if isinstance(statement, Update):
            return statement.non_atomic if statement.array.name in owned else statement.atomic
        return [statement]

    ir.rewrite(kernel.top.body, resolved)


def _conditions_of_ownership(
    accesses: list[Access], polynomials: Polynomials, ndim: int
) -> list[Condition] | None:
    """Returns conditions under which no two work-items access the same element, or None."""
    # Each group has its own copy of a shared array, so the group ids need not be in the index.
    is_shared = accesses[0].array.space is Space.SHARED
    kinds = [IdKind.LOCAL] if is_shared else [IdKind.LOCAL, IdKind.GROUP]
    missing_ids = {(kind, axis) for kind in kinds for axis in range(ndim)}
    conditions: list[Condition] = []
    for index, length, divisor in _common_indices(accesses, polynomials):
        ids = {
            (kind, digit.id.axis)
            for digit in index.digits
            for kind in kinds
            if digit.id and digit.id.kind in (kind, IdKind.GLOBAL)
        }
        own_conditions = _conditions_of_uniqueness(index, length, divisor)
        if ids & missing_ids and own_conditions is not None:
            missing_ids -= ids
            conditions += own_conditions
    return None if missing_ids else conditions


def _common_indices(
    accesses: list[Access], polynomials: Polynomials
) -> Iterator[tuple[MixedRadixIndex, Polynomial, Polynomial]]:
    """Yields ``(index, axis length, divisor)`` for each index that all the accesses share.

    The divisor of an ordinary index is 1. A pair of indices ``x // d`` and ``x % d`` also counts as
    the single index ``x``, with a length of 0 and the divisor ``d``.
    """
    shape = accesses[0].array.shape
    for axis, length in enumerate(shape):
        index, *others = {
            _digits(polynomials.of(own.indices[axis]), polynomials) for own in accesses
        }
        if index and not others:
            yield index, polynomials.of(length) or ZERO, ONE
    for axes in itertools.permutations(range(len(shape)), 2):
        pair, *other_pairs = {
            polynomials.match_divmod(*(own.indices[axis] for axis in axes)) for own in accesses
        }
        if pair and not other_pairs and (index := _digits(pair[0], polynomials)):
            yield index, ZERO, pair[1]


def _digits(index: Polynomial | None, polynomials: Polynomials) -> MixedRadixIndex | None:
    """Splits an index into digits, if it is linear in the ids and the loop iterations."""
    if index is None:
        return None
    lowest, digits = index, []
    varying = {x for symbols, _ in index.terms for x in symbols if not isinstance(x, Argument)}
    for symbol in varying:
        weight = Polynomial.sum_of(
            (symbols[: symbols.index(symbol)] + symbols[symbols.index(symbol) + 1 :], coefficient)
            for symbols, coefficient in index.terms
            if symbol in symbols
        )
        if not weight.is_launch_constant:
            return None
        radix = polynomials.upper_bound(symbol)
        lowest -= weight * Polynomial.of(symbol)
        is_reversed = False
        if radix and all(coefficient < 0 for _, coefficient in weight.terms):
            lowest, weight, is_reversed = lowest + weight * (radix - ONE), -weight, True
        digits.append(Digit(weight, radix, symbol if isinstance(symbol, Id) else None, is_reversed))
    if len({digit.weight for digit in digits}) < len(digits):
        return None
    # The weights depend on the arguments, so this order is a guess. A wrong guess is safe, because
    # it makes the conditions of uniqueness false.
    digits.sort(key=lambda digit: (digit.weight.degree, sum(n for _, n in digit.weight.terms)))
    return MixedRadixIndex(lowest, tuple(digits))


def _conditions_of_uniqueness(
    index: MixedRadixIndex, length: Polynomial, divisor: Polynomial
) -> list[Condition] | None:
    """Returns conditions under which different digits select different elements, or None."""
    conditions: list[Condition] = [(divisor - ONE,)]
    # The number of indices that the digits so far cover, or None if it is unknown.
    span: Polynomial | None = ONE
    for weight, radix, *_ in index.digits:
        if span is None:
            return None
        conditions.append((weight - span,))
        span = radix and span + weight * (radix - ONE)
    # A negative index and a positive one can select the same element. So either no index is
    # negative, or the indices span no more than the length of the axis.
    conditions.append((index.lowest, length - span) if span else (index.lowest,))
    conditions = [own for own in conditions if not any(map(_is_nonnegative, own))]
    is_impossible = any(all(x.constant is not None for x in own) for own in conditions)
    return None if is_impossible else conditions


def _is_nonnegative(x: Polynomial) -> bool:
    return x.constant is not None and x.constant >= 0


def _for_launcher(x: Polynomial) -> list[tuple[int, list[int]]]:
    """Encodes a polynomial for ``Assumptions``, or encodes -1 if a coefficient exceeds int64."""
    if any(abs(coefficient) >= 2**63 for _, coefficient in x.terms):
        return [(-1, [])]
    return [
        (coefficient, [own.slot for own in symbols if isinstance(own, Argument)])
        for symbols, coefficient in x.terms
    ]
