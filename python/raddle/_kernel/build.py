"""Runs the passes, and gives the launcher what it needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NoReturn

from raddle._kernel import c, ir, lanes, llvm
from raddle._kernel.builder import Builder
from raddle._kernel.flow import check_barriers
from raddle._kernel.lower import lower
from raddle._kernel.simplify import simplify
from raddle._raddle import _has_float64

Run = Callable[[Builder, list[Any]], Any]


class Variant:
    """A kernel for one signature. The launcher reads its fields, and calls it to word errors."""

    def __init__(
        self,
        run: Run,
        is_checked: bool,
        lane_count: int | None,
        device: str,
        level: str,
        ndim: int,
        parameters: tuple[Any, ...],
    ) -> None:
        kernel = self._kernel = lower(run, parameters, ndim, is_checked).kernel
        simplify(kernel)
        check_barriers(kernel)
        self.written = list(kernel.writes)
        self.uses_groups, self.is_checked = kernel.group_site is not None, bool(kernel.checks)
        self.has_loops = any(
            isinstance(statement, ir.Loop) for statement in ir.walk(kernel.top.body)
        )
        self.native: list[int] | None = None
        self._level, self._facts = level, []
        if device == "cpu":
            plan = lanes.plan(kernel, level, lane_count)
            emitter = llvm.Emitter(kernel, plan, level)
            self.source = emitter.module()
            self._facts = [plan.lanes, emitter.state_bytes, kernel.space_bytes["shared"], plan.cost]
        else:
            dtypes = {x.dtype for x in ir.operands_of(kernel.top.body)}
            if "float64" in dtypes and not _has_float64(device):
                raise TypeError(
                    f"kernel: it needs float64, which {device} lacks; pass and cast to float32"
                )
            self.source = c.Emitter(kernel, ndim).source()

    def load(self) -> Variant:
        """Makes the CPU's machine code. A GPU's driver makes its own."""
        if self._facts:
            from raddle._kernel import machine  # which imports llvmlite

            self.native = [machine.load(self.source, self._level, self), *self._facts]
        return self

    def report(self, check: int, index: int, length: int) -> NoReturn:
        site, axis = self._kernel.checks[check]
        raise IndexError(
            site.describe(f"index {index} is out of bounds for axis {axis} with size {length}")
        )

    def refuse_write(self, argument: int) -> NoReturn:
        message = f"argument {argument} is read-only, or a list, but the kernel writes to it"
        raise ValueError(self._kernel.writes[argument].describe(message))

    def refuse_forall(self) -> NoReturn:
        assert self._kernel.group_site
        raise self._kernel.group_site.error(
            "this needs work-groups; launch it as k[groups, group_size](...)"
        )
