"""Chooses what to prefetch: the rows of vector accesses, and elements such as ``x[ids[k]]``."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container

from raddle._compiler import ir
from raddle._compiler.cpu.costs import consecutive_axis
from raddle._compiler.cpu.llvm_writer import Value, Writer, integer
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import Access, AccessKind, Const, DType, Let, Operand, Space, ops
from raddle._compiler.ir.uniformity import Uniformity
from raddle._compiler.passes.polynomials import Polynomials

# The access at `k` prefetches the element for `k + PREFETCH_DISTANCE`.
PREFETCH_DISTANCE = 32
# `find_chains` finds at most this many chains, each with at most this many statements.
MAX_CHAINS, MAX_CHAIN_LENGTH = 3, 24
# An array of at most this many bytes probably stays in the cache, and needs no prefetching.
CACHED_BYTES = 1 << 19
CACHE_LINE_BYTES = 64
# The processor overlaps the cache misses of fewer rows than this by itself.
FEWEST_ROWS = 6


def find_streams(kernel: ir.Kernel, uniformity: Uniformity) -> set[Access]:
    """Returns the vector accesses that should prefetch further along their rows.

    One prefetch serves neighbours such as ``x[i, j - 1]`` and ``x[i, j + 1]``. Of ``x[i - 1, j]``
    and ``x[i + 1, j]``, only the later row needs one, since the earlier row was recently read.
    """
    polynomials, streams = Polynomials(kernel), dict[object, list[tuple[int, Access]]]()
    for access in ir.walk(kernel.top.body):
        if not isinstance(access, Access) or access.array.space is not Space.GLOBAL:
            continue
        if (axis := consecutive_axis(access, uniformity)) is not None:
            key: list[object] = [polynomials.of(x) or x for x in access.indices]
            shifts = [0] * len(key)
            for own in range(max(axis - 1, 0), axis + 1):
                index = polynomials.of(access.indices[own])
                if index and index.degree:
                    key[own] = frozenset((symbols, n) for symbols, n in index.terms if symbols)
                    shifts[own] = sum(n for symbols, n in index.terms if not symbols)
            row = shifts[axis - 1] if axis else 0
            streams.setdefault((access.array.name, *key), []).append((row, access))
    return {max(rows, key=lambda pair: pair[0])[1] for rows in streams.values()}


def find_indirect_accesses(kernel: ir.Kernel) -> dict[Access, Access]:
    """Maps each access like ``x[ids[k]]``, where ``k`` counts up by 1, to the load ``ids[k]``."""
    statements = ir.walk(kernel.top.body)
    definitions: dict[Operand, list[Let | Access]] = {}
    counters: set[Operand] = {ir.Id(ir.IdKind.GLOBAL, 0)}
    for statement in statements:
        if isinstance(statement, Let | Access) and statement.target:
            definitions.setdefault(statement.target, []).append(statement)
        elif isinstance(statement, ir.For) and statement.step == Const(1):
            counters.add(statement.counter)
    # A variable that is updated by `k += 1`, as in a `while` loop, also counts up.
    for statement in statements:
        if isinstance(statement, Let) and statement.op is ops.COPY:
            match definitions.get(statement.operands[0]):
                case [Let(_, ops.ADD, operands)] if operands == (statement.target, Const(1)):
                    counters.add(statement.target)

    def origin(x: Operand) -> Operand:
        """Looks through copies and casts."""
        match definitions.get(x):
            case [Let(_, ops.COPY | ops.CAST, (source,))]:
                return origin(source)
        return x

    def counts_up(x: Operand) -> bool:
        """Whether the operand is a counter, or a counter plus an offset."""
        match definitions.get(origin(x)):
            case [Let(_, ops.ADD, operands)]:
                return any(origin(own) in counters for own in operands)
        return origin(x) in counters

    found: dict[tuple[str, Access], Access] = {}
    for access in statements:
        if isinstance(access, Access) and access.indices and access.array.space is Space.GLOBAL:
            match definitions.get(origin(access.indices[0])):
                case [Access(AccessKind.LOAD, ids, (k,)) as load] if counts_up(k):
                    if ids.space is Space.GLOBAL and ids.dtype.is_integer:
                        found.setdefault((access.array.name, load), access)
    return {access: load for (_, load), access in found.items()}


def prefetch_indirect(out: Writer, variables: Variables, access: Access, load: Access) -> None:
    """For ``x[ids[k]]``, prefetches the element that a later ``k`` will select, if ``x`` is large.

    ``access`` is the access to ``x``, and ``load`` is the load of ``ids[k]``.
    """
    array, ids, value, done = access.array, load.array, variables.value, out.label()
    stride = value(array.strides[0])
    extent = out.op(ops.MULTIPLY, value(array.shape[0]), stride)
    # LLVM computes the limit outside the loop, which leaves one test inside.
    is_large = out.op(ops.LESS, integer(CACHED_BYTES), extent)
    limit = out.op(ops.MULTIPLY, out.cast(is_large, DType.INT64), value(ids.shape[0]))
    later = out.op(ops.ADD, value(load.indices[0]), integer(PREFETCH_DISTANCE))
    out.jump_unless(out.is_below_unsigned(later, limit), done)
    addresses = variables.array_addresses
    at = out.offset(addresses[ids.name], out.op(ops.MULTIPLY, later, value(ids.strides[0])))
    index = out.cast(out.load(at, ids.dtype), DType.INT64)
    out.prefetch(out.offset(addresses[array.name], out.op(ops.MULTIPLY, index, stride)))
    out.start(done)


def find_chains(kernel: ir.Kernel, indirect: Container[Access]) -> dict[Access, list[ir.Statement]]:
    """Finds each access whose index comes from an indirect load, like ``edges[starts[queue[i]]]``.

    Each maps to the statements that compute its index. A loop's counter stands for its first value.
    """
    statements = ir.walk(kernel.top.body)
    definitions = {x: s for s in statements if (x := ir.assigned_by(s))}
    assignments, chains = Counter(map(ir.assigned_by, statements)), {}

    def chain_of(index: Operand) -> list[ir.Statement]:
        """Returns nothing unless the statements are few and simple."""
        pending, found = [index], set[ir.Statement]()
        while pending:
            if isinstance(x := pending.pop(), ir.Var) and definitions[x] not in found:
                found.add(statement := definitions[x])
                is_simple = assignments[x] == 1 and _can_run_ahead(statement)
                if not is_simple or len(found) > MAX_CHAIN_LENGTH:
                    return []
                pending += statement.reads[: 1 if isinstance(statement, ir.For) else None]
        return [s for s in statements if s in found]

    for access in statements:
        if isinstance(access, Access) and access.indices and access.array.space is Space.GLOBAL:
            chain = chain_of(access.indices[0])
            # The chain may end with a loop over a row, but its loads must be outside any loop.
            loads = [s for s in chain if isinstance(s, Access | ir.For)]
            loads = loads[:-1] if loads and isinstance(loads[-1], ir.For) else loads
            if loads and loads[-1] in indirect and all(isinstance(s, Access) for s in loads):
                chains[access] = chain
            if len(chains) == MAX_CHAINS:
                break
    return chains


def _can_run_ahead(statement: ir.Statement) -> bool:
    match statement:
        case Access(AccessKind.LOAD, array, [_]):
            return array.space is Space.GLOBAL and array.dtype.is_integer
        case Let(target, op, operands):
            return op is not ops.BITCAST and not any(x.dtype.is_float for x in (target, *operands))
    return isinstance(statement, ir.For)


def prefetch_chain(
    out: Writer, variables: Variables, access: Access, chain: list[ir.Statement]
) -> None:
    """Runs a chain for a later work-item, and prefetches the element that it selects.

    ``prefetch_indirect`` has already fetched the chain's last load, from twice as far ahead.
    """
    item, done = ir.Id(ir.IdKind.GLOBAL, 0), out.label()
    later = out.op(ops.ADD, variables.value(item), integer(PREFETCH_DISTANCE // 2))
    values: dict[Operand, Value] = {item: later}

    def value(x: Operand) -> Value:
        return values.get(x) or variables.value(x)

    def address(own: Access) -> Value:
        offset = out.op(ops.MULTIPLY, value(own.indices[0]), value(own.array.strides[0]))
        return out.offset(variables.array_addresses[own.array.name], offset)

    extent = out.op(ops.MULTIPLY, value(access.array.shape[0]), value(access.array.strides[0]))
    out.jump_unless(out.op(ops.LESS, integer(CACHED_BYTES), extent), done)
    for statement in chain:
        match statement:
            case Let(target, ops.CAST, [x]):
                values[target] = out.cast(value(x), target.dtype)
            case Let(target, op, operands):
                values[target] = out.op(op, *map(value, operands))
            case Access(_, array, [index], _, ir.Var() as target):
                out.jump_unless(out.is_below_unsigned(value(index), value(array.shape[0])), done)
                values[target] = out.load(address(statement), array.dtype)
            case ir.For(counter, start):
                values[counter] = value(start)
    out.prefetch(address(access))
    if any(isinstance(s, ir.For) for s in chain):
        out.prefetch(out.offset(address(access), CACHE_LINE_BYTES))
    out.start(done)


def prefetch_updates(
    out: Writer, variables: Variables, run: list[ir.Statement], array: ir.Array
) -> None:
    """Prefetches the rows that a run updates, such as ``grid[x + 1, y + 2]``, if they are many.

    Otherwise their cache misses would be too far apart in the code to overlap.
    """
    assigned = set(map(ir.assigned_by, run))
    # Each index that is known before the run, as an operand and a constant to add to it.
    sums: dict[Operand, tuple[Operand, Const]] = {}
    rows: dict[tuple[Operand, ...], list[tuple[Operand, Const]]] = {}
    for statement in run:
        match statement:
            case Let(target, ops.ADD, [x, Const() as shift]) if x not in assigned:
                sums[target] = x, shift
            case Access(_, own, indices) if own == array and assigned & {*indices} <= sums.keys():
                row = tuple(x for x in indices if not isinstance(x, Const))[:-1]
                rows.setdefault(row, [sums.get(x, (x, Const(0))) for x in indices])
    if len(rows) < FEWEST_ROWS:
        return
    done, value = out.label(), variables.value
    extent = out.op(ops.MULTIPLY, value(array.shape[0]), value(array.strides[0]))
    out.jump_unless(out.op(ops.LESS, integer(CACHED_BYTES // 4), extent), done)
    for terms in rows.values():
        at = variables.array_addresses[array.name]
        for (x, shift), stride in zip(terms, array.strides, strict=True):
            index = out.op(ops.ADD, value(x), value(shift))
            at = out.offset(at, out.op(ops.MULTIPLY, index, value(stride)))
        out.prefetch(at)
    out.start(done)
