"""Lets a warp do together the loads of a loop over consecutive ranges, such as a CSR matrix's rows.

If each work-item walked its own range, a warp's loads would touch 32 cache lines at a time, and the
lines would be evicted before they were used up. So the warp covers the joined ranges in tiles. It
computes whatever depends only on the counter with coalesced loads, and *stages* the results in
shared memory. Each work-item then runs the rest of its own iterations, in their order.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator
from typing import NamedTuple

from raddle._compiler import ir
from raddle._compiler.gpu.accesses import AccessWriter
from raddle._compiler.gpu.expressions import c_type, operand
from raddle._compiler.ir import Access, AccessKind, Argument, Const, Let, Operand, Statement, Var

# A work-item's part of a tile has at most this many iterations, and this many bytes.
_MOST_ITERATIONS, STAGED_BYTES = 8, 32
# With long ranges only one work-item of the warp runs the rest at a time, so it must be short.
_LONGEST_REST = 8


class Staging(NamedTuple):
    loop: ir.For
    # The statements that any work-item can run for any iteration, and the others.
    joint: list[Statement]
    rest: list[Statement]
    # The results of `joint` that `rest` reads, widest first.
    staged: list[Var]
    # Writes the loads of `joint`.
    accesses: AccessWriter


def find_stagings(kernel: ir.Kernel, accesses: AccessWriter) -> dict[ir.For, Staging]:
    """``accesses`` may assume that the counters are as narrow as ``join_ranges`` requires."""
    statements = ir.walk(kernel.top.body)
    assignments = collections.Counter(map(ir.assigned_by, statements))
    assigned_once = {x for x, count in assignments.items() if count == 1}
    reads = collections.Counter(ir.operands_of(kernel.top.body))
    found = {}
    for loop in filter(_is_candidate, statements):
        assert isinstance(loop, ir.For)
        inside = collections.Counter(ir.operands_of(loop.body))
        temporaries = {x for x in inside if x in assigned_once and inside[x] == reads[x]}
        if staging := _divided(loop, temporaries, accesses):
            found[loop] = staging
    return found


def _is_candidate(loop: Statement) -> bool:
    return (
        isinstance(loop, ir.For)
        and loop.step == Const(1)
        and isinstance(loop.start, Var)
        and isinstance(loop.stop, Var)
    )


def _divided(loop: ir.For, temporaries: set[Var], accesses: AccessWriter) -> Staging | None:
    known, loaded, read = {loop.counter}, dict[Operand, Var](), set[Operand]()
    joint, rest, cost = list[Statement](), list[Statement](), 0
    for statement in loop.body:
        target, inner = ir.assigned_by(statement), ir.walk([statement])
        is_known = all(x in known or isinstance(x, Const | Argument) for x in statement.reads)
        is_pure = isinstance(statement, Let) or _is_global_load(statement)
        if target and is_pure and is_known and target in temporaries and target not in read:
            known.add(target)
            joint.append(statement)
            if isinstance(statement, Access) or not loaded.keys().isdisjoint(statement.reads):
                loaded[target] = target
            else:
                rest.append(statement)
        elif all(isinstance(s, ir.If) or (isinstance(s, Let) and ir.is_cheap([s])) for s in inner):
            rest.append(statement)
            cost += sum(not (isinstance(s, Let) and s.op is ir.ops.COPY) for s in inner)
        else:
            return None
        read.update(ir.operands_of([statement]))
    needed = set(ir.operands_of(rest))
    staged = sorted((x for x in loaded.values() if x in needed), key=lambda x: -x.dtype.size)
    is_light = cost <= _LONGEST_REST and 0 < sum(x.dtype.size for x in staged) <= STAGED_BYTES // 2
    return Staging(loop, joint, rest, staged, accesses) if is_light else None


def _is_global_load(statement: Statement) -> bool:
    return (
        isinstance(statement, Access)
        and statement.kind is AccessKind.LOAD
        and statement.array.space is ir.Space.GLOBAL
    )


def staged_lines(staging: Staging, write: Callable[[list[Statement]], list[str]]) -> Iterator[str]:
    """Runs the loop's first iterations, and declares ``resumed``, the first of the others.

    A bad index ends the tiles early, and the ordinary loop then reports it.
    """
    loop, joint, rest, staged, accesses = staging
    counter, start, stop = map(operand, (loop.counter, loop.start, loop.stop))
    count = min(_MOST_ITERATIONS, STAGED_BYTES // sum(x.dtype.size for x in staged))
    each = f'_Pragma("unroll") for (int nth = 0; nth < {count}; nth++) {{'
    # `rest` repeats the statements that depend on no load.
    plain = {loop.counter, *map(ir.assigned_by, set(rest).intersection(joint))}
    streamed = {s for s in joint if s.reads and plain.issuperset(s.reads)}
    yield "i32 tile = 0, last = 0;"
    yield f"i64 resumed = {start};"
    yield f"if (join_ranges({start}, {stop}, &tile, &last)) {{"
    offset = 0
    for x in staged:
        name, element = x.name, c_type(x.dtype)
        yield f"{element} {name}_held[{count}], *{name}_staged = ({element}*)(staging + {offset});"
        offset += 32 * count * x.dtype.size
    yield f"for (; tile <= last; tile += {32 * count}) {{"
    yield "bool are_inside = true;"
    yield each
    yield f"{counter} = min(tile + 32 * nth + lane, last);"
    for statement in joint:
        if isinstance(statement, Access):
            is_streamed = statement in streamed
            yield from ["{", *accesses.tentative_load(statement, "are_inside", is_streamed), "}"]
        else:
            yield from write([statement])
    yield from (f"{x.name}_held[nth] = {x.name};" for x in staged)
    yield "}"
    yield "if (!__all_sync(WHOLE_WARP, are_inside)) break;"
    yield each
    yield from (f"{x.name}_staged[32 * nth + lane] = {x.name}_held[nth];" for x in staged)
    yield "}"
    yield "__syncwarp();"
    yield f"const i32 end = min((i32){stop} - tile, {32 * count});"
    yield '_Pragma("unroll 4")'
    yield f"for (i32 at = max((i32){start} - tile, 0); at < end; at++) {{"
    yield f"{counter} = tile + at;"
    yield from (f"{x.name} = {x.name}_staged[at];" for x in staged)
    yield from write(rest)
    yield "}"
    yield "__syncwarp();"
    yield "}"
    yield f"resumed = max((i32){start}, tile);"
    yield "}"
