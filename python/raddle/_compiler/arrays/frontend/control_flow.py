"""Traces branches and loops whose course is known only at run time.

``return``, ``break`` and ``continue`` set flags among the variables, and the statements after them
run in a branch on those flags.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

from raddle._compiler.arrays.frontend.library.conversions import cast, tensor
from raddle._compiler.arrays.frontend.library.operators import python_number
from raddle._compiler.arrays.frontend.merging import DEAD, FAILED, RESULT, UNBOUND, Merger, State
from raddle._compiler.arrays.frontend.values import PathError, Storage, Tensor, graph, number, trace
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.nodes import Dim, Node, Region, Shape
from raddle._compiler.ir import DType, Position, ops

# Whether the rest of the iteration is skipped, the loop ends, and the function ends.
SKIPS, STOPS, RETURNED = "$skips", "$stops", "$returned"
FLAGS = SKIPS, STOPS, RETURNED
ENDLESS = 2**63 - 1


class UnreachableError(Exception):
    """The error of a path that has always raised another one already."""


@dataclass(eq=False)
class Frame:
    """One call of a function."""

    # The function that supplies the globals. For a nested function, it is the outermost one.
    function: FunctionType
    name: str
    caller: Position | None
    local_names: frozenset[str]
    # The variables that start from a literal, and that only addition and subtraction change.
    totals: frozenset[str] = frozenset()
    # The frame in which a nested function was defined.
    enclosing: Frame | None = None
    loop_depth: int = 0
    variables: dict[str, Any] = field(
        default_factory=lambda: {RESULT: DEAD, **dict.fromkeys(FLAGS, False)}
    )

    def save(self) -> State:
        variables = self.variables
        if variables[RETURNED] is True:
            variables = {name: x for name, x in variables.items() if name.startswith("$")}
        return dict([*variables.items(), *trace().stores.items()])

    def restore(self, state: State) -> None:
        self.variables = {
            key: x for key, x in state.items() if isinstance(key, str) and x is not UNBOUND
        }
        trace().stores = {key: x for key, x in state.items() if isinstance(key, Storage)}


def truth(value: Any) -> Any:
    """Python's ``bool(value)``: a bool, or a weak tensor if it is known only at run time."""
    if not isinstance(value, Tensor):
        return bool(value)
    if any(length != 1 for length in value.shape):
        raise ValueError(
            "the truth value of an array is ambiguous; use .any(), .all(), len() or np.where"
        )
    return python_number(Tensor(cast(value[(0,) * value.ndim], DType.BOOL)))


def negation(condition: Any) -> Any:
    if isinstance(condition, Tensor):
        return python_number(Tensor(graph().map(ops.XOR, condition.node, True)))
    return not condition


def require(condition: Any, error: type[Exception], message: str) -> None:
    """Adds a run-time check whose message is plain text."""
    graph().require(tensor(condition).node, error, message.replace("{", "{{").replace("}", "}}"))


def _path(frame: Frame, run: Callable[[], object]) -> State:
    """Traces one side of a branch, or an iteration, and returns the state at its end."""
    loop_depth, call_depth = frame.loop_depth, len(trace().call_stack)
    try:
        run()
    except PathError as failure:
        require(False, failure.error, failure.message)
        return FAILED
    finally:
        frame.loop_depth = loop_depth
        del trace().call_stack[call_depth:]
    return frame.save()


def branch(
    frame: Frame, condition: Any, then: Callable[[], object], otherwise: Callable[[], object]
) -> None:
    if not isinstance(condition, Tensor):
        (then if condition else otherwise)()
        return
    entry, position = frame.save(), graph().position
    merger, paths = Merger(entry, frame.loop_depth > 0), []
    for run in (then, otherwise):
        frame.restore(entry)
        with graph().inside(region := Region(graph().region)):
            paths.append((region, _path(frame, run)))
    graph().position = position
    for _, state in paths:
        merger.add(state)
    for region, state in paths:
        with graph().inside(region):
            region.results = merger.flatten(state)
    (first, _), (second, _) = paths
    node = nodes.If(DType.BOOL, (), (condition.node,), then=first, otherwise=second)
    frame.restore(merger.build(_result_maker(graph().append(node))))
    if all(state is FAILED for _, state in paths):
        raise PathError(UnreachableError, "")


def _result_maker(owner: nodes.If | nodes.Loop) -> Callable[[DType, Shape], Node]:
    def make(dtype: DType, shape: Shape) -> Node:
        output = nodes.Result(dtype, shape, owner=owner, region=owner.region)
        owner.outputs.append(output)
        return output

    return make


def unless(frame: Frame, flag: str, run: Callable[[], object]) -> None:
    """Runs the statements on the paths where a flag is not set."""

    def assume(is_set: bool) -> None:
        # A later flag in `FLAGS` implies the earlier ones, and outside loops they are all equal.
        nth = FLAGS.index(flag)
        known = (FLAGS[: nth + 1] if is_set else FLAGS[nth:]) if frame.loop_depth else FLAGS
        frame.variables.update(dict.fromkeys(known, is_set))
        if not is_set:
            frame.variables[RESULT] = DEAD
            run()

    branch(frame, frame.variables[flag], lambda: assume(True), lambda: assume(False))


def loop(frame: Frame, count: Dim, iteration: Callable[[Any], object]) -> None:
    """Traces ``iteration(counter)`` again and again, until the variables' types stop changing."""
    entry, position, node_count = frame.save(), graph().position, graph().node_count
    merger, has_changed = Merger(entry, is_in_loop=True), True
    merger.add(entry)
    while has_changed:
        graph().node_count = node_count
        node = nodes.Loop(DType.BOOL, (), body=Region(graph().region))
        node.counter.bound = count
        with graph().inside(node.body):
            frame.restore(merger.build(_carried_maker(node)))
            frame.variables.update({RESULT: DEAD, **dict.fromkeys(FLAGS, False)})
            last = _path(frame, functools.partial(iteration, number(node.counter)))
            goes_on = tensor(negation(last.get(STOPS, True))).node
            if last is not FAILED:
                last |= {SKIPS: False, STOPS: False}
        graph().position = position
        has_changed = merger.add(last)
    with graph().inside(node.body):
        node.body.results = [goes_on, *merger.flatten(last)]
    node.inputs = graph().scalar(count), *merger.flatten(entry)
    frame.restore(merger.build(_result_maker(graph().append(node))))


def _carried_maker(owner: nodes.Loop) -> Callable[[DType, Shape], Node]:
    def make(dtype: DType, shape: Shape) -> Node:
        owner.carried.append(nodes.Carried(dtype, shape, owner=owner, region=owner.body))
        return owner.carried[-1]

    return make
