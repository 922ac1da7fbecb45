"""The compiler's intermediate representation (IR).

``nodes`` defines the statements, ``ops`` the operations, ``dtypes`` the types and ``positions`` the
source positions. ``printer`` and ``verifier`` serve debugging and tests. ``liveness`` and
``uniformity`` are the analyses that both the passes and the CPU back end need. ``copying``
duplicates statements. ``fold_order`` defines the order of ``rd.group``'s additions.
``vectors`` has the statements that only ``per_segment`` functions use.
"""

from raddle._compiler.ir.dtypes import DType
from raddle._compiler.ir.nodes import (
    GROUP_COUNTS,
    GROUP_SIZES,
    Access,
    AccessKind,
    Argument,
    Array,
    Assumptions,
    Barrier,
    Block,
    Check,
    Const,
    Exit,
    Fold,
    For,
    Id,
    IdKind,
    If,
    InlineCode,
    Kernel,
    Let,
    Loop,
    Operand,
    Require,
    Space,
    Statement,
    Update,
    Var,
    assigned_by,
    is_cheap,
    lanes_of,
    may_fail,
    operands_of,
    rewrite,
    walk,
)
from raddle._compiler.ir.ops import Op
from raddle._compiler.ir.positions import Position

__all__ = [
    "GROUP_COUNTS",
    "GROUP_SIZES",
    "Access",
    "AccessKind",
    "Argument",
    "Array",
    "Assumptions",
    "Barrier",
    "Block",
    "Check",
    "Const",
    "DType",
    "Exit",
    "Fold",
    "For",
    "Id",
    "IdKind",
    "If",
    "InlineCode",
    "Kernel",
    "Let",
    "Loop",
    "Op",
    "Operand",
    "Position",
    "Require",
    "Space",
    "Statement",
    "Update",
    "Var",
    "assigned_by",
    "is_cheap",
    "lanes_of",
    "may_fail",
    "operands_of",
    "rewrite",
    "walk",
]
