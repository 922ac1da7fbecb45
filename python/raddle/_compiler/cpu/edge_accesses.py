"""The LLVM function that loads or stores consecutive elements near either end of an axis.

A short kernel has such code inline at every access. A long kernel calls this function instead,
which saves compilation time.
"""

from __future__ import annotations

from raddle._compiler.cpu import context
from raddle._compiler.cpu.llvm_writer import Writer, type_of
from raddle._compiler.ir import Access, AccessKind


def declare_edge_function(out: Writer, access: Access) -> str:
    """Adds the function for this kind of access to the module, and returns the function's name.

    The function copies one element for each bit of ``%mask``, between the array and the buffer
    ``%lanes``. If an index is out of bounds, the function records the fault and returns false.
    """
    dtype, is_checked = access.array.dtype, access.first_check is not None
    name = f"@{access.kind.value}.edge{dtype.size}{'' if is_checked else '.unchecked'}"
    item = type_of(dtype.unsigned)
    source, target = (
        ("%element", "%own") if access.kind is AccessKind.LOAD else ("%own", "%element")
    )
    parameters = "ptr %context, ptr %base, i64 %first, i64 %length, i64 %mask, ptr %lanes"
    text = f"""define internal i1 {name}({parameters}) noinline #0 {{
start:
  br label %next_lane
next_lane:
  %remaining = phi i64 [%mask, %start], [%rest, %copy]
  %lane = call i64 @llvm.cttz.i64(i64 %remaining, i1 true)
  %index = add i64 %first, %lane
  %from_end = add i64 %index, %length
  %is_negative = icmp slt i64 %index, 0
  %position = select i1 %is_negative, i64 %from_end, i64 %index
  %is_inside = icmp ult i64 %position, %length
  br i1 {"%is_inside" if is_checked else "true"}, label %copy, label %fail
copy:
  %element = getelementptr {item}, ptr %base, i64 %position
  %own = getelementptr {item}, ptr %lanes, i64 %lane
  %item = load {item}, ptr {source}, align 1
  store {item} %item, ptr {target}, align 1
  %decremented = sub i64 %remaining, 1
  %rest = and i64 %remaining, %decremented
  %has_more = icmp ne i64 %rest, 0
  br i1 %has_more, label %next_lane, label %done
done:
  ret i1 true
fail:
  %fault = getelementptr i8, ptr %context, i64 {context.OFFSETS["fault"]}
  store i64 %index, ptr %fault
  %fault_length = getelementptr i64, ptr %fault, i64 1
  store i64 %length, ptr %fault_length
  ret i1 false
}}"""
    out.declarations |= {text: None, "declare i64 @llvm.cttz.i64(i64, i1)": None}
    return name
