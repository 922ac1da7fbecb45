"""Runs the passes, and gives the launcher what it needs."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from raddle._compiler.cpu import emitter as llvm
from raddle._compiler.cpu import outlining as llvm_parts
from raddle._compiler.cpu import vectorization as lanes
from raddle._compiler.frontend.builder import Builder
from raddle._compiler.frontend.lower import lower
from raddle._compiler.gpu import emitter as c
from raddle._compiler.interrupts import interruptibly
from raddle._compiler.ir import nodes as ir
from raddle._compiler.ir.uniformity import check_barriers
from raddle._compiler.passes.ownership import choose_updates
from raddle._compiler.passes.simplify import simplify
from raddle._raddle import Array, GpuProgram, _has_float64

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
        may_assume: bool = True,
    ) -> None:
        kernel, _, _, self.bindings = lower(run, parameters, ndim, is_checked)
        self.assumptions = choose_updates(kernel, ndim, may_assume)
        simplify(kernel)
        check_barriers(kernel)
        self._checks, self._writes, self._group_site = (
            kernel.checks,
            kernel.writes,
            kernel.group_site,
        )
        self.written, self.uses_groups = list(kernel.writes), kernel.group_site is not None
        statements = list(ir.walk(kernel.top.body))
        self.is_checked = any(getattr(own, "check", None) is not None for own in statements)
        self.has_loops = any(isinstance(statement, ir.Loop) for statement in statements)
        self.native: list[int] | None = None
        self.gpu_program: GpuProgram | None = None
        self._device, self._level, self._facts = device, level, []
        self._is_long = llvm_parts.is_long(kernel)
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
        """Makes the machine code. That may take seconds for a long kernel."""

        def wait_for(work: Callable[..., Any], *arguments: Any) -> Any:
            work = functools.partial(work, *arguments)
            return interruptibly(work) if self._is_long else work()

        if self._device == "cpu":
            from raddle._compiler.cpu import jit as machine  # which imports llvmlite

            code = wait_for(machine.object_code, self.source, self._level)
            self.native = [machine.load(code, self), *self._facts]
        else:
            self.gpu_program = wait_for(
                GpuProgram, self._device, self.source, self.uses_groups, self.is_checked
            )
        return self

    def report(self, check: int, bits: int, length: int) -> NoReturn:
        site, error, message, dtype = self._checks[check]
        value = np.frombuffer(bits.to_bytes(8, "little", signed=True), dtype)[0]
        raise (ValueError if math.isnan(value) else error)(
            site.describe(message.format(str(value), length))
        )

    def check_converted(self, arguments: tuple[Any, ...], converted: list[bool]) -> None:
        """A ``converted`` argument runs as a copy, which does not see writes through another."""
        on_host = [
            nth
            for nth, x in enumerate(arguments)
            if converted[nth]
            or isinstance(x, np.ndarray)
            or (isinstance(x, Array) and str(x.device) == "cpu")
        ]
        for nth, other in itertools.product(set(self.written).intersection(on_host), on_host):
            pair = arguments[nth], arguments[other]
            is_copy = (converted[nth] or converted[other]) and pair[0] is not pair[1]
            if is_copy and np.shares_memory(np.asarray(pair[0]), np.asarray(pair[1])):
                raise ValueError(
                    f"kernel: arguments {nth} and {other} overlap, and one is big-endian or"
                    " misaligned; convert their base with rd.array first"
                )

    def refuse_write(self, argument: int, why: str) -> NoReturn:
        message = f"argument {argument} is read-only, or a list, but the kernel writes to it: {why}"
        raise ValueError(self._writes[argument].describe(message))

    def refuse_forall(self) -> NoReturn:
        assert self._group_site
        raise self._group_site.error(
            "this needs work-groups; launch it as k[groups, group_size](...)"
        )
