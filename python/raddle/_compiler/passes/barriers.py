"""Rejects a barrier that only some work-items of a group may reach."""

from raddle._compiler import ir
from raddle._compiler.ir.uniformity import Uniformity


def check_barriers(kernel: ir.Kernel) -> None:
    if not kernel.uses_groups:
        return
    uniformity = Uniformity(kernel, lambda x: 0 if x.kind is ir.IdKind.GROUP else None)
    if uniformity.divergent_barriers:
        barrier = uniformity.divergent_barriers[0]
        raise barrier.position.error(
            f"{barrier.name} is inside a branch or loop whose condition differs within a group;"
            " move it out of there, or have the other work-items return first"
        )
