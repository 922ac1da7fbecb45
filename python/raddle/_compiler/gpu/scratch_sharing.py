"""Lets scratch arrays that are never needed at the same time use one memory.

Each array that remains then gets a larger part of its team's shared memory.
"""

from __future__ import annotations

from collections.abc import Iterator

from raddle._compiler import ir
from raddle._compiler.ir import Statement, vectors
from raddle._compiler.ir.vectors import Memory


def share_slabs(loops: vectors.Loops) -> None:
    """A team synchronizes before it stores, so the reads of one array precede the next's stores."""
    statements = ir.walk(loops.kernel.top.body)
    spans = _live_spans(loops, statements)
    # For each memory that is kept, the last statement that needs it so far.
    ends: dict[Memory, int] = {}
    replacements: dict[Memory, Memory] = {}
    for memory in sorted(spans, key=spans.__getitem__):
        first, last = spans[memory]
        free = (
            x for x, end in ends.items() if end < first and loops.slabs[x] == loops.slabs[memory]
        )
        replacements[memory] = next(free, memory)
        ends[replacements[memory]] = last

    def moved(address: vectors.Address) -> vectors.Address:
        return address._replace(memory=replacements.get(address.memory, address.memory))

    for s in statements:
        if isinstance(s, vectors.Load | vectors.Store | vectors.Compress):
            s.address = moved(s.address)
        elif isinstance(s, vectors.Sort):
            s.keys, s.order = moved(s.keys), moved(s.order)
        elif isinstance(s, vectors.Reserve):
            s.memory = replacements.get(s.memory, s.memory)
    loops.memories = [x for x in loops.memories if x in ends or x not in loops.slabs]
    loops.slabs = {x: own for x, own in loops.slabs.items() if x in ends}


def _live_spans(loops: vectors.Loops, statements: list[Statement]) -> dict[Memory, tuple[int, int]]:
    """The numbers of the first and the last statement during which each slab holds its array."""
    spans: dict[Memory, tuple[int, int]] = {}
    for nth, statement in enumerate(statements):
        for memory in filter(loops.slabs.__contains__, _memories(statement)):
            spans[memory] = spans.get(memory, (nth, nth))[0], nth
    # An array from before a loop, such as the loop over the groups, lives through every iteration.
    for nth, statement in enumerate(statements):
        if isinstance(statement, ir.For) or statement is loops.body:
            end = nth + len(ir.walk(statement.bodies[0]))
            for memory, (first, last) in spans.items():
                if first < nth < last < end:
                    spans[memory] = first, end
    return spans


def _memories(statement: Statement) -> Iterator[Memory]:
    if isinstance(statement, vectors.Load | vectors.Store | vectors.Compress):
        yield statement.address.memory
    elif isinstance(statement, vectors.Sort):
        yield from (statement.keys.memory, statement.order.memory)
    elif isinstance(statement, vectors.Reserve):
        yield statement.memory
