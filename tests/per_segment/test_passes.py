"""Tests the array IR by itself: its meaning after each pass, its printer and its verifier."""

import functools

import numpy as np
import pytest
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.printer import format_program
from raddle._compiler.arrays.ir.verifier import verify
from raddle._compiler.arrays.pipeline import PASSES, optimize
from raddle._compiler.ir import DType
from raddle._compiler.ir.verifier import InvalidIRError
from support.array_interpreter import interpret, traced
from support.per_segment_oracle import function_of, ragged
from support.random_programs import RandomProgram, assert_agrees

ARGUMENTS = ragged([3, 0, 5], np.arange(8.0))
EVERY_NODE = """
def f(x):
    order = np.argsort(x)
    kept = np.cumsum(x[x > 0])
    both = np.concatenate([kept, x[order]])
    both[1:3] = np.searchsorted(kept, x).sum()
    total = x[2]
    for n in range(len(x)):
        total = total * 2
    if total > 3:
        both = both[1:] * 2
    return both.max() + total
"""


def program_of(source):
    program = traced(function_of(source), ARGUMENTS, {}).program
    optimize(program)
    return program


def all_of(kind, program):
    return [node for node in nodes.walk(program.body) if isinstance(node, kind)]


@pytest.mark.parametrize(
    "seed", [*range(10), *(pytest.param(n, marks=pytest.mark.long) for n in range(200, 215))]
)
def test_tracing_and_each_pass_keep_the_meaning(seed):
    program = RandomProgram(seed)
    function = function_of(program.source)
    stages = [[*PASSES[:count], verify] for count in range(len(PASSES) + 1)]
    runners = [functools.partial(interpret, function, passes=passes) for passes in stages]
    assert_agrees(program, function, *runners)


@pytest.mark.parametrize(
    ("expression", "filters"),
    [
        ("x[x > 0].sum()", 0),
        ("(x[x > 0] * 2).mean()", 0),
        ("(x[x > 0][:, None] * x).sum()", 0),
        ("(x[x > 0] * x[x > 0][::-1]).sum()", 1),
        ("np.cumsum(x[x > 0]).sum()", 1),
    ],
)
def test_only_a_row_wise_reduction_loses_its_filter(expression, filters):
    assert len(all_of(nodes.Filter, program_of(f"def f(x): return {expression}"))) == filters


def test_a_sort_is_narrowed_to_the_slice_that_is_read():
    (sort,) = all_of(nodes.ArgSort, program_of("def f(x): return np.argsort(x)[:3].sum()"))
    assert sort.inputs[2] is not sort.shape[0]


def test_a_sort_that_is_also_read_whole_stays_whole():
    source = "def f(x): return np.argsort(x)[:3].sum(), np.argsort(x)"
    (sort,) = all_of(nodes.ArgSort, program_of(source))
    assert sort.inputs[2] is sort.shape[0]


def test_unused_values_are_removed_but_their_checks_stay():
    program = program_of("""
        def f(x):
            unused, total = np.sort(x)[4], 0.0
            for value in x:
                unused, total = unused * 2, total + value
            return total
    """)
    assert not all_of(nodes.ArgSort, program)
    assert all_of(nodes.CheckIndex, program)
    assert [len(loop.carried) for loop in all_of(nodes.Loop, program)] == [1]


def test_the_printer_shows_types_coordinates_and_lines():
    program = program_of("def f(x):\n    return (x * 2).sum()")
    assert format_program(program).splitlines()[1:] == [
        "    %0: int64 = add(group, 1)  # line 1",
        "    %1: int64 = view(offsets0) at [group]  # line 1",
        "    %2: int64 = view(offsets0) at [%0]  # line 1",
        "    %3: int64 = subtract(%2, %1)  # line 1",
        "    %4: float64[%3] = view(argument0) at [%1 + i0]  # line 2",
        "    %5: float64[%3] = multiply(%4, 2.0)  # line 2",
        "    %6: float64 = add.reduce(%5) along (0,)  # line 2",
        "    write(result0, %6) at [group]  # line 2",
    ]


def test_the_printer_names_every_kind_of_node():
    text = format_program(program_of(EVERY_NODE))
    words = "argsort filter add.accumulate concatenate search update gather check_index require"
    for word in [*words.split(), "= loop %", "= if %", "else:", "yield", "maximum.reduce"]:
        assert word in text


def move_to_the_end(program):
    program.body.nodes.append(program.body.nodes.pop(0))


def leak_from_a_branch(program):
    branch = all_of(nodes.If, program)[0]
    branch.otherwise.results = branch.then.results


def change(kind, field, new):
    def run(program):
        node = all_of(kind, program)[0]
        setattr(node, field, new(getattr(node, field)))

    return pytest.param(run, id=f"{kind.__name__}.{field}")


FLOAT = nodes.Constant(DType.FLOAT64, ())


@pytest.mark.parametrize(
    "damage",
    [
        move_to_the_end,
        leak_from_a_branch,
        change(nodes.Map, "dtype", lambda _: DType.FLOAT32),
        change(nodes.Map, "inputs", lambda old: old[:1]),
        change(nodes.Map, "region", lambda _: nodes.Region()),
        change(nodes.Index, "coordinates", lambda old: old * 2),
        change(nodes.Index, "dtype", lambda _: DType.INT8),
        change(nodes.Update, "shape", lambda _: (3,)),
        change(nodes.Reduce, "axes", lambda _: (1,)),
        change(nodes.Scan, "axis", lambda _: 1),
        change(nodes.Concatenate, "axis", lambda _: 1),
        change(nodes.ArgSort, "inputs", lambda old: (old[0], FLOAT, old[2])),
        change(nodes.Filter, "shape", lambda _: (FLOAT,)),
        change(nodes.Search, "shape", lambda _: (3,)),
        change(nodes.CheckIndex, "inputs", lambda old: (FLOAT, old[1])),
        change(nodes.Require, "inputs", lambda _: (FLOAT,)),
        change(nodes.If, "inputs", lambda _: (FLOAT,)),
        change(nodes.Loop, "inputs", lambda old: old[:1]),
    ],
)
def test_the_verifier_rejects_a_damaged_program(damage):
    program = program_of(EVERY_NODE)
    verify(program)
    damage(program)
    with pytest.raises(InvalidIRError):
        verify(program)
