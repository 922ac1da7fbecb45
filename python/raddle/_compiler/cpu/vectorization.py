"""Decides how many work-items the CPU runs at once."""

from __future__ import annotations

from typing import NamedTuple

from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import Access, Block, Const, Id, If, Let, Loop, Operand, Statement
from raddle._compiler.ir.uniformity import Flow, Step

# A loop of unknown length is taken to have this many turns.
USUAL_TURNS = 32


class Plan(NamedTuple):
    lanes: int
    flow: Flow
    # A guess at one work-item's operations.
    cost: int


def plan(kernel: ir.Kernel, level: str, lanes: int | None) -> Plan:
    """Lanes pay for arithmetic and consecutive accesses. Scattered accesses are quicker without."""

    def step_of_id(place: Id) -> Step:
        # Without group features, a gang may span groups.
        if place.axis == 0 and (place.kind == "global" or kernel.group_site):
            return int(place.kind != "group")
        return None if place.axis == 0 else 0

    flow = Flow(kernel, step_of_id)
    alone, together = _costs(kernel.top.body, flow)
    if lanes is None:
        varying = {
            s.target.dtype
            for s in ir.walk(kernel.top.body)
            if isinstance(s, Let) and flow.step(s.target) is None
        }
        calls_math = any(isinstance(s, Let) and s.op in ir.MATH for s in ir.walk(kernel.top.body))
        # Two registers for each value hide the latency of one.
        is_wide = any(ir.SIZES[dtype] == 8 for dtype in varying) and not calls_math
        lanes = {"avx512": 16, "avx2": 8 if is_wide else 16, "neon": 4 if is_wide else 8}.get(
            level, 1
        )
        lanes = lanes if together < alone else 1
    if lanes == 1:
        flow = Flow(kernel, lambda _: 0, are_private_alike=True)
    return Plan(lanes, flow, int(min(4 * (alone if lanes == 1 else together) + 4, 1 << 30)))


def consecutive_axis(access: Access, flow: Flow) -> int | None:
    """The only axis along which the lanes differ, if they reach neighbouring elements."""
    axes = [axis for axis, index in enumerate(access.indices) if not flow.is_uniform(index)]
    if len(axes) != 1 or access.array.space == "local" or access.op not in ("load", "store"):
        return None
    is_packed = access.array.strides[axes[0]] == Const(ir.SIZES[access.array.dtype], "int64")
    return axes[0] if is_packed and flow.step(access.indices[axes[0]]) == 1 else None


def index_loads(kernel: ir.Kernel) -> dict[Access, Access]:
    """For each access like ``x[ids[k]]`` where ``k`` counts up, the load of ``ids[k]``."""
    definitions: dict[Operand, list[Let | Access]] = {}
    statements = [s for s in ir.walk(kernel.top.body) if isinstance(s, Let | Access)]
    for statement in statements:
        if statement.target:
            definitions.setdefault(statement.target, []).append(statement)

    def origin(x: Operand) -> Operand:
        match definitions.get(x):
            case [Let(_, "copy" | "cast", (source,))]:
                return origin(source)
        return x

    def counts_up(x: Operand) -> bool:
        steps = (
            definitions.get(s.operands[0], [s])[0]
            for s in definitions.get(x, [])
            if isinstance(s, Let)
        )
        return x == Id("global", 0) or any(
            isinstance(s, Let) and s.op == "add" and s.operands == (x, Const(1, "int64"))
            for s in steps
        )

    found = {}
    for access in statements:
        if isinstance(access, Access) and access.indices and access.array.space == "global":
            match definitions.get(origin(access.indices[0])):
                case [Access("load", ids, (k,)) as load] if (
                    ids.space == "global" and "int" in ids.dtype and counts_up(origin(k))
                ):
                    found[access] = load
    return found


def _costs(body: list[Statement], flow: Flow) -> tuple[float, float]:
    """One work-item's time, when it runs alone and when it is a lane."""
    alone = together = 0.0
    for statement in body:
        own, shared = 0.0, 0.0
        match statement:
            case Let(target, op) if op != "copy":
                own = 60 if op in ir.MATH else 6 if op in ("divide", "sqrt", "quotient") else 1
                if flow.step(target) is not None:
                    shared = own / 10
                else:
                    shared = own if op == "quotient" else own / 4
            case Access(op, _, indices):
                own = 1 + len(indices)
                is_quick = op in ("load", "store") and (
                    flow.is_uniform(*indices) or consecutive_axis(statement, flow) is not None
                )
                shared = 0.5 if is_quick else own + 4
            case If(condition, then, otherwise):
                own, shared = _costs(then + otherwise, flow)
                own += 0.5 if flow.is_uniform(condition) else 1.5
            case Block(inner):
                own, shared = _costs(inner, flow)
                # Lanes wait for the one that takes the most turns.
                shared *= (
                    1.5
                    if statement in flow.divergent and any(isinstance(s, Loop) for s in inner)
                    else 1
                )
            case Loop(inner, turns):
                own, shared = (
                    min(cost * (turns or USUAL_TURNS), 1e30) for cost in _costs(inner, flow)
                )
            case ir.Barrier():
                own, shared = 20, 2
        alone, together = alone + own, together + shared
    return alone, together
