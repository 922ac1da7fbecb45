"""Sums a product of arrays with labelled axes, two arrays at a time, through ``matmul``."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from raddle._raddle import Array, concat, matmul

# A partial product may have this many elements, or as many as an operand or the result has.
_SMALL_TEMPORARY = 1 << 20


class Term(NamedTuple):
    """An array, and a different character for each of its axes."""

    array: Array
    labels: str

    @property
    def lengths(self) -> dict[str, int]:
        return dict(zip(self.labels, self.array.shape, strict=True))

    def squeezed(self) -> Term:
        """Drops the axes of length one, which broadcast."""
        labels = "".join(label for label, length in self.lengths.items() if length != 1)
        return self if labels == self.labels else Term(self.array.squeeze(), labels)

    def arranged(self, labels: str) -> Array:
        """A view with the axes in this order. A label that the term lacks gets length one."""
        moved = self.array.transpose([self.labels.index(x) for x in labels if x in self.labels])
        missing = [axis for axis, label in enumerate(labels) if label not in self.labels]
        return moved.expand_dims(missing) if missing else moved

    def in_memory_order(self, labels: set[str]) -> str:
        """Sorts labels from the longest stride, so that a reshape can merge them without a copy."""
        strides = dict(zip(self.labels, self.array.strides, strict=True))
        return "".join(sorted(labels, key=lambda label: (-abs(strides[label]), label)))

    def summed_to(self, kept: Iterable[str]) -> Term:
        labels = "".join(label for label in self.labels if label in kept)
        axes = [axis for axis, label in enumerate(self.labels) if label not in labels]
        return Term(self.array.sum(axes, self.array.dtype), labels)

    def part(self, label: str, span: slice) -> Term:
        key = tuple(span if own == label else slice(None) for own in self.labels)
        return Term(self.array[key], self.labels) if label in self.labels else self


class _Step(NamedTuple):
    """Removes the terms at two positions, and appends their product with these labels."""

    first: int
    second: int
    labels: frozenset[str]


def contract(terms: list[Term], output: str) -> Array:
    """Multiplies terms of one dtype, and sums over each label that is not in ``output``."""
    if len(terms) == 1:
        return terms[0].summed_to(output).arranged(output)
    uses = Counter(output + "".join(term.labels for term in terms))
    shared = {label for label, count in uses.items() if count > 1}
    terms = [term if shared.issuperset(term.labels) else term.summed_to(shared) for term in terms]
    if len(terms) == 2:
        return _multiply(terms[0], terms[1], frozenset(output)).arranged(output)
    largest = max(term.array.size for term in terms)
    return _in_parts(terms, output, max(_SMALL_TEMPORARY, largest, _size(output, _lengths(terms))))


def _lengths(terms: list[Term]) -> dict[str, int]:
    return {label: length for term in terms for label, length in term.lengths.items()}


def _size(labels: Iterable[str], lengths: dict[str, int]) -> int:
    return math.prod(lengths[label] for label in labels)


def _in_parts(terms: list[Term], output: str, limit: int) -> Array:
    """Halves the longest axis of the largest partial product until that fits in ``limit``."""
    lengths = _lengths(terms)
    steps = _plan([frozenset(term.labels) for term in terms], output, lengths)
    largest = max((step.labels for step in steps), key=lambda labels: _size(labels, lengths))
    if _size(largest, lengths) > limit:
        label = max(sorted(largest), key=lengths.__getitem__)
        middle = lengths[label] // 2
        low, high = (
            _in_parts([term.part(label, span) for term in terms], output, limit)
            for span in (slice(middle), slice(middle, None))
        )
        return concat([low, high], output.index(label)) if label in output else low + high
    terms = list(terms)
    for first, second, labels in steps:
        right, left = terms.pop(second), terms.pop(first)
        terms.append(_multiply(left, right, labels))
    return terms[0].arranged(output)


def _plan(terms: list[frozenset[str]], output: str, lengths: dict[str, int]) -> list[_Step]:
    """Repeatedly takes the product that frees the most memory, and of those the cheapest."""

    def cost(step: _Step) -> tuple[int, int]:
        left, right = terms[step.first], terms[step.second]
        growth = _size(step.labels, lengths) - _size(left, lengths) - _size(right, lengths)
        return growth, _size(left | right, lengths)

    steps = []
    while len(terms) > 1:
        uses = Counter(itertools.chain(output, *terms))
        choices = [
            _Step(i, j, (a ^ b) | {label for label in a & b if uses[label] > 2})
            for (i, a), (j, b) in itertools.combinations(enumerate(terms), 2)
        ]
        steps.append(best := min(choices, key=cost))
        terms = [x for nth, x in enumerate(terms) if nth not in best[:2]] + [best.labels]
    return steps


def _multiply(a: Term, b: Term, kept: frozenset[str]) -> Term:
    """Multiplies two terms, and sums over the labels that they share and that are not kept."""
    larger = a if a.array.size >= b.array.size else b
    shared = set(a.labels) & set(b.labels)
    if shared <= kept:
        labels = "".join(dict.fromkeys(a.labels + b.labels))
        return Term(a.arranged(labels) * b.arranged(labels), labels)
    batch, summed = larger.in_memory_order(shared & kept), larger.in_memory_order(shared - kept)
    rows, columns = (x.in_memory_order(set(x.labels) - shared) for x in (a, b))
    lengths = a.lengths | b.lengths
    stack, depth = [lengths[label] for label in batch], _size(summed, lengths)
    product = matmul(
        a.arranged(batch + rows + summed).reshape(*stack, -1, depth),
        b.arranged(batch + summed + columns).reshape(*stack, depth, -1),
    )
    labels = batch + rows + columns
    return Term(product.reshape([lengths[label] for label in labels]), labels)
