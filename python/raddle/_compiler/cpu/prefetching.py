"""Chooses what to prefetch: the rows of vector accesses, and elements such as ``x[ids[k]]``."""

from __future__ import annotations

from raddle._compiler import ir
from raddle._compiler.cpu.costs import consecutive_axis
from raddle._compiler.cpu.llvm_writer import Writer, integer
from raddle._compiler.cpu.variables import Variables
from raddle._compiler.ir import Access, AccessKind, Const, DType, Let, Operand, Space, ops
from raddle._compiler.ir.uniformity import Uniformity
from raddle._compiler.passes.polynomials import Polynomials

# The access at `k` prefetches the element for `k + PREFETCH_DISTANCE`.
PREFETCH_DISTANCE = 32
# An array of at most this many bytes probably stays in the cache, and needs no prefetching.
CACHED_BYTES = 1 << 19


def find_streams(kernel: ir.Kernel, uniformity: Uniformity) -> set[Access]:
    """Returns the vector accesses that should prefetch further along their rows.

    One prefetch serves neighbours such as ``x[i, j - 1]`` and ``x[i, j + 1]``.
    """
    polynomials, streams = Polynomials(kernel), dict[object, Access]()
    for access in ir.walk(kernel.top.body):
        if not isinstance(access, Access) or access.array.space is not Space.GLOBAL:
            continue
        if (axis := consecutive_axis(access, uniformity)) is not None:
            key: list[object] = [polynomials.of(x) or x for x in access.indices]
            if along := polynomials.of(access.indices[axis]):
                key[axis] = frozenset((symbols, n) for symbols, n in along.terms if symbols)
            streams.setdefault((access.array.name, *key), access)
    return set(streams.values())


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

    found = {}
    for access in statements:
        if isinstance(access, Access) and access.indices and access.array.space is Space.GLOBAL:
            match definitions.get(origin(access.indices[0])):
                case [Access(AccessKind.LOAD, ids, (k,)) as load] if origin(k) in counters:
                    if ids.space is Space.GLOBAL and ids.dtype.is_integer:
                        found[access] = load
    return found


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
