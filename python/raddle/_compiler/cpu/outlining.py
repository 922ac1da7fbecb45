"""Cuts a long function of LLVM's IR into several, as LLVM's time grows with the square of each."""

from __future__ import annotations

import re
from collections import Counter

from raddle._compiler.cpu.llvm_writer import Writer, type_of
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.nodes import SIZES

# A kernel stays in one function up to this many operations, where an access or branch counts as 30.
LONG_KERNEL = 3000
# How many lines make a part, and how few are not worth a call.
PART_LINES, FEWEST_LINES = 1000, 100

NAME = re.compile(r"%[\w.]+")
JUMP = re.compile(r"label %([\w.]+)")


def is_long(kernel: ir.Kernel) -> bool:
    return sum(1 if isinstance(s, ir.Let) else 30 for s in ir.walk(kernel.top.body)) > LONG_KERNEL


def outline(writer: Writer, parts: list[range]) -> list[str]:
    """Replaces each range of the writer's lines with a call, and gives the functions called.

    Only slots carry values out of a part. A part returns 0 at its end, a positive number for
    each label outside it, and a negative one where the whole function would have returned that.
    """
    bodies = [writer.lines[part.start : part.stop] for part in parts]
    for part in parts:
        writer.lines[part.start : part.stop] = [""] * len(part)
    names = [dict.fromkeys(NAME.findall("\n".join(lines))) for lines in [*bodies, writer.lines]]
    users = Counter(name for own in names for name in own)
    slots = {line.split()[0]: line for line in writer.entry}

    functions = []
    for nth, (part, body, used) in enumerate(zip(parts, bodies, names, strict=False)):
        own_slots = [slots.pop(name) for name in used if name in slots and users[name] == 1]
        defined = {line.split()[0] for line in body}
        parameters = ", ".join(
            [
                "ptr noalias %work",
                *(f"ptr noalias {name}" for name in used if name in slots),
                *(f"{writer.types[x]} {x}" for x in used if x in writer.types and x not in defined),
            ]
        )
        jumps = dict.fromkeys(JUMP.findall("\n".join(body)))
        exits = list(enumerate((label for label in jumps if f"{label}:" not in defined), 1))
        functions += [
            f"define internal i32 @part{nth}({parameters}) noinline #0 {{",
            *own_slots,
            *body,
            "  ret i32 0",
            *(f"{label}:\n  ret i32 {code}" for code, label in exits),
            "}",
        ]
        cases = " ".join(f"i32 {code}, label %{to}" for code, to in [(0, f"after{nth}"), *exits])
        writer.lines[part.start] = (
            f"  %code{nth} = call i32 @part{nth}({parameters})\n"
            f"  switch i32 %code{nth}, label %failed{nth} [{cases}]\n"
            f"failed{nth}:\n  ret i32 %code{nth}\nafter{nth}:"
        )
    writer.entry, writer.lines = list(slots.values()), list(filter(None, writer.lines))
    return functions


def edge_function(op: str, dtype: str, is_checked: bool, fault_offset: int) -> tuple[str, str]:
    """The name and text of a function that moves consecutive elements, one active lane at a time.

    A long kernel calls it at the ends of an axis, where a short one has the same code inline. It
    gives false if an index is out of bounds.
    """
    name, item = f"@{op}.edge{SIZES[dtype]}", type_of(f"uint{8 * SIZES[dtype]}")
    source, target = ("%element", "%own") if op == "load" else ("%own", "%element")
    text = f"""define internal i1 {name}(ptr %work, ptr %base, i64 %first, i64 %length, i64 %mask, ptr %lanes) noinline #0 {{
start:
  br label %turn
turn:
  %left = phi i64 [%mask, %start], [%rest, %move]
  %lane = call i64 @llvm.cttz.i64(i64 %left, i1 true)
  %index = add i64 %first, %lane
  %from_end = add i64 %index, %length
  %is_negative = icmp slt i64 %index, 0
  %position = select i1 %is_negative, i64 %from_end, i64 %index
  %is_inside = icmp ult i64 %position, %length
  br i1 {"%is_inside" if is_checked else "true"}, label %move, label %fail
move:
  %element = getelementptr {item}, ptr %base, i64 %position
  %own = getelementptr {item}, ptr %lanes, i64 %lane
  %item = load {item}, ptr {source}, align 1
  store {item} %item, ptr {target}, align 1
  %less = sub i64 %left, 1
  %rest = and i64 %left, %less
  %goes_on = icmp ne i64 %rest, 0
  br i1 %goes_on, label %turn, label %done
done:
  ret i1 true
fail:
  %fault = getelementptr i8, ptr %work, i64 {fault_offset}
  store i64 %index, ptr %fault
  %fault_length = getelementptr i64, ptr %fault, i64 1
  store i64 %length, ptr %fault_length
  ret i1 false
}}"""  # noqa: E501
    return name, text
