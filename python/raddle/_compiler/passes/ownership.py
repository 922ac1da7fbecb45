"""Proves that an element belongs to one work-item, so that ``a[j] += v`` needs no atomic.

An index such as ``i * width + j`` is a number in a mixed radix, whose digits are ids and the turns
of loops. If each digit's weight exceeds all that the lesser digits add up to, the index tells
them apart. An array is owned if all its updates agree on such indices, and those hold every id.

What the proof needs of sizes and addresses becomes ``Assumptions``, which each launch checks. A
launch that breaks them gets code that makes none.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import Argument, Const, Id
from raddle._compiler.passes.polynomials import Polynomial, Polynomials

ZERO, ONE = Polynomial.of(0), Polynomial.of(1)
# It holds if any of its polynomials is at least 0.
Inequality = tuple[Polynomial, ...]


class Assumptions(NamedTuple):
    """In the form that ``crates/raddle-py/src/kernel/assumptions.rs`` reads."""

    distinct: list[int]
    disjoint: list[tuple[int, int]]
    inequalities: list[list[list[tuple[int, list[int]]]]]


class Digit(NamedTuple):
    weight: Polynomial
    # The number of its values, if that is known.
    radix: Polynomial | None
    # None for the turns of a loop.
    id: Id | None
    # A digit that counts down is read from its other end, so that its weight is positive.
    is_reversed: bool


class Index(NamedTuple):
    lowest: Polynomial
    # From the least weight to the greatest.
    digits: tuple[Digit, ...]


def choose_updates(kernel: ir.Kernel, ndim: int, may_assume: bool) -> Assumptions:
    """Picks the plain form of each update of an owned array."""
    assumptions = Assumptions([], [], [])
    if not any(update.branch for update in kernel.updates):
        return assumptions
    polynomials = Polynomials(kernel)
    by_array: dict[str, list[ir.Update]] = {}
    for update in kernel.updates:
        by_array.setdefault(update.array.name, []).append(update)
    updated = {update.argument for update in kernel.updates if update.argument is not None}
    for updates in by_array.values():
        branches, argument = [own.branch for own in updates if own.branch], updates[0].argument
        needs = _conditions_of_ownership(updates, polynomials, ndim) if branches else None
        if needs is None or (not may_assume and (needs or argument is not None)):
            continue
        for branch in branches:
            branch.condition = Const(True, "bool")
        assumptions.inequalities.extend([*map(_for_launcher, need)] for need in needs)
        if argument is not None:
            assumptions.distinct.append(argument)
            assumptions.disjoint.extend((argument, other) for other in updated - {argument})
    return assumptions


def _conditions_of_ownership(
    updates: list[ir.Update], polynomials: Polynomials, ndim: int
) -> list[Inequality] | None:
    """What must hold for no two work-items to update one element, or None without a proof."""
    array = updates[0].array
    # Only the work-items of one group meet in a shared array.
    kinds = ["local"] if array.space == "shared" else ["local", "group"]
    unknown = {(kind, axis) for kind in kinds for axis in range(ndim)}
    needs: list[Inequality] = []
    for index, length, divisor in _common_indices(updates, polynomials):
        told = {
            (kind, digit.id.axis)
            for digit in index.digits
            for kind in kinds
            if digit.id and digit.id.kind in (kind, "global")
        }
        own_needs = _conditions_of_uniqueness(index, length, divisor)
        if told & unknown and own_needs is not None:
            unknown -= told
            needs += own_needs
    return None if unknown else needs


def _common_indices(
    updates: list[ir.Update], polynomials: Polynomials
) -> Iterator[tuple[Index, Polynomial, Polynomial]]:
    """Each index on which all the updates agree, with its axis's length and a divisor of 1.

    Two indices ``x // d`` and ``x % d`` count as ``x``, with no length and a divisor of ``d``.
    """
    shape = updates[0].array.shape
    for axis, length in enumerate(shape):
        index, *others = {
            _digits(polynomials.of(own.indices[axis]), polynomials) for own in updates
        }
        if index and not others:
            yield index, polynomials.of(length) or ZERO, ONE
    for axes in itertools.permutations(range(len(shape)), 2):
        pairs = {polynomials.undivided(*(own.indices[axis] for axis in axes)) for own in updates}
        pair = pairs.pop()
        if pair and not pairs and (index := _digits(pair[0], polynomials)):
            yield index, ZERO, pair[1]


def _digits(index: Polynomial | None, polynomials: Polynomials) -> Index | None:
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
        if not weight.is_fixed:
            return None
        radix = polynomials.count(symbol)
        lowest -= weight * Polynomial.of(symbol)
        is_reversed = False
        if radix and all(coefficient < 0 for _, coefficient in weight.terms):
            lowest, weight, is_reversed = lowest + weight * (radix - ONE), -weight, True
        digits.append(Digit(weight, radix, symbol if isinstance(symbol, Id) else None, is_reversed))
    if len({digit.weight for digit in digits}) < len(digits):
        return None
    # The order is a guess, which the inequalities then test.
    digits.sort(key=lambda digit: (digit.weight.degree, sum(n for _, n in digit.weight.terms)))
    return Index(lowest, tuple(digits))


def _conditions_of_uniqueness(
    index: Index, length: Polynomial, divisor: Polynomial
) -> list[Inequality] | None:
    """What must hold for different digits to select different elements of an axis."""
    needs: list[Inequality] = [(divisor - ONE,)]
    span: Polynomial | None = ONE
    for weight, radix, *_ in index.digits:
        if span is None:
            return None
        needs.append((weight - span,))
        span = radix and span + weight * (radix - ONE)
    # A negative index counts from the end, where it could meet one that is not negative.
    needs.append((index.lowest, length - span) if span else (index.lowest,))
    needs = [need for need in needs if not any(_is_nonnegative(x) for x in need)]
    return None if any(all(x.constant is not None for x in need) for need in needs) else needs


def _is_nonnegative(x: Polynomial) -> bool:
    return x.constant is not None and x.constant >= 0


def _for_launcher(x: Polynomial) -> list[tuple[int, list[int]]]:
    """A coefficient that the launcher cannot hold makes the inequality false."""
    if any(abs(coefficient) >= 2**63 for _, coefficient in x.terms):
        return [(-1, [])]
    return [
        (coefficient, [own.slot for own in symbols if isinstance(own, Argument)])
        for symbols, coefficient in x.terms
    ]
