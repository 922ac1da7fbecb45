"""Carries numbers from a running kernel to the host, for ``print`` and for error messages.

A journal is a hidden argument of 32-bit words. The first counts the words that have been reserved.
Each entry that follows holds the number of its place in the source, counted from 1, then the
work-item's position in the launch, and then the values. The words after the last entry are 0.
"""

from __future__ import annotations

import itertools
import struct
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from raddle._api.creation import zeros
from raddle._compiler import ir
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.operations.recipes import Deferred, Recipe
from raddle._compiler.frontend.scalars.trusted_code import TrustedCode
from raddle._compiler.frontend.values import INDEX, Number, View
from raddle._compiler.ir import AccessKind, DType, ops
from raddle._raddle import Array

# The words of an entry that come before its values.
_HEADER = 3


class _Site(NamedTuple):
    recipe: Recipe
    dtypes: list[DType]
    # The length of an entry, in words.
    length: int


class _Entry(NamedTuple):
    work_item: int
    start: int
    site: _Site


class Journal:
    """A buffer in which a kernel records output for the host.

    The launcher calls ``take`` before each launch, and ``finish`` after it, in order of ``rank``.
    """

    rank: int
    capacity: int

    def __init__(self) -> None:
        self._sites: list[_Site] = []
        # The arrays that a launch left empty, which the next can use as they are.
        self._unused: list[Array] = []

    @classmethod
    def record(cls, builder: Builder, value: Deferred) -> Number:
        """Appends code that adds an entry if there is room, and returns the entry's start."""
        journal, view = builder.launch_buffer(cls)
        code, dtypes = TrustedCode(builder), [x.operand.dtype for x in value.numbers]
        length = _HEADER + sum(2 if dtype.size == 8 else 1 for dtype in dtypes)
        journal._sites.append(_Site(value.recipe, dtypes, length))
        room = cls.capacity - length
        start = code.copy(code.load(view, 0))
        # The count stops growing once it has passed the end, so that it cannot wrap around.
        with code.only_if(code.op(ops.LESS_EQUAL, start, cls.capacity)):
            code.assign(start, code.access(AccessKind.ATOMIC_ADD, view, 0, length))
            with code.only_if(code.op(ops.LESS_EQUAL, start, max(room, 0))):
                numbers = [_work_item(builder), *value.numbers]
                _write(code, view, start, len(journal._sites), numbers)
        return start

    def take(self, device: str) -> Array:
        try:
            return self._unused.pop()
        except IndexError:
            longest = max(site.length for site in self._sites)
            return zeros(1 + max(self.capacity, longest), "uint32", device=device)

    def finish(self, array: Array, fault: tuple[int, int, int] | None) -> None:
        raise NotImplementedError

    def _read(self, array: Array) -> tuple[bytes, list[_Entry], bool]:
        """Returns the words, their entries by work-item, and whether some entries did not fit."""
        count = int(array[0])
        if not count:
            self._unused.append(array)
            return b"", [], False
        data = np.asarray(array[1 : 1 + count].to_device("cpu")).tobytes()
        entries, start = [], 0
        while start + _HEADER <= len(data) // 4:
            nth, work_item = struct.unpack_from("<IQ", data, 4 * start)
            if not nth:
                break
            entries.append(_Entry(work_item, start, self._sites[nth - 1]))
            start += entries[-1].site.length
        return data, sorted(entries, key=lambda entry: entry.work_item), start < count


class PrintJournal(Journal):
    rank, capacity = 0, 1 << 20

    def finish(self, array: Array, fault: tuple[int, int, int] | None) -> None:
        data, entries, has_lost = self._read(array)
        for entry in entries:
            _evaluate(data, entry)
        if has_lost:
            print(
                f"[raddle: the kernel printed more than {self.capacity >> 18} MiB of values in one"
                f" launch, so only {len(entries)} calls of print are shown]"
            )
        if entries and sys.stdout:
            sys.stdout.flush()


class ErrorJournal(Journal):
    """Holds the numbers of error messages. The failed check shows the start of its entry."""

    rank, capacity = 1, 1 << 14

    def __init__(self) -> None:
        super().__init__()
        self.checks: set[int] = set()

    def finish(self, array: Array, fault: tuple[int, int, int] | None) -> None:
        if fault is None:
            return self._unused.append(array)
        check, start, _ = fault
        data, entries, _ = self._read(array)
        if check in self.checks and entries:
            # If the entry did not fit, any other describes a real failure too.
            raise _evaluate(data, next((x for x in entries if x.start == start), entries[0]))


def _work_item(builder: Builder) -> Number:
    code, (*faster, slowest) = TrustedCode(builder), range(builder.kernel.ndim)
    position = Number(ir.Id(ir.IdKind.GLOBAL, slowest), INDEX)
    for axis in reversed(faster):
        count, size = (Number(x[axis], INDEX) for x in (ir.GROUP_COUNTS, ir.GROUP_SIZES))
        own = Number(ir.Id(ir.IdKind.GLOBAL, axis), INDEX)
        position = code.position(position, code.op(ops.MULTIPLY, count, size), own)
    return position


def _write(code: TrustedCode, view: View, start: Number, site: int, numbers: list[Number]) -> None:
    first = code.convert(start, DType.INT64)
    words = itertools.chain([site], *(_words(code, x) for x in numbers))
    for nth, word in enumerate(words, 1):
        code.store(view, code.op(ops.ADD, first, nth), word)


def _words(code: TrustedCode, x: Number) -> Iterator[Any]:
    dtype = x.operand.dtype
    bits = code.convert(x, dtype.unsigned, ops.BITCAST) if dtype.is_float else x
    yield code.convert(bits, DType.UINT32)
    if dtype.size == 8:
        yield code.convert(code.op(ops.RIGHT_SHIFT, bits, 32), DType.UINT32)


def _evaluate(data: bytes, entry: _Entry) -> Any:
    numbers, offset = [], 4 * (entry.start + _HEADER)
    for dtype in entry.site.dtypes:
        numbers.append(np.frombuffer(data, dtype.value, 1, offset)[0])
        offset += max(dtype.size, 4)
    return entry.site.recipe.evaluate(iter(numbers))
