"""Compiles a kernel for one signature, and describes the result to the launcher in Rust."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

import numpy as np

from raddle._compiler import ir, pipeline
from raddle._compiler.arguments import Launch
from raddle._compiler.cpu import accumulation, outlining, polling, vectorization
from raddle._compiler.cpu.emitter import emit_module
from raddle._compiler.frontend.builder import COMPLEX_PARTS
from raddle._compiler.frontend.lower import KernelDefinition, lower
from raddle._compiler.gpu.emitter import dynamic_shared_bytes, emit_source
from raddle._compiler.gpu.specialization import specialize
from raddle._compiler.interrupts import interruptibly
from raddle._compiler.reading.captures import Table
from raddle._raddle import Array, GpuProgram, _has_float64

T = TypeVar("T")


class Variant:
    """A kernel's code for one device, number of dimensions and list of argument types.

    ``crates/raddle-py/src/kernel/dispatcher.rs`` reads the public fields once. After that, a launch
    calls the methods only to raise an error, to check arguments that were copied, or to read the
    kernel's output.
    """

    def __init__(
        self, definition: KernelDefinition, lanes: int | None, launch: Launch, may_assume: bool
    ) -> None:
        kernel, self.bindings, self.guards, self.hidden, _ = lower(definition, launch, may_assume)
        device, level = launch.device, launch.level
        self._labels = {x.argument: x.label for x in kernel.arrays}
        self._first_writes = _first_writes(kernel)
        for nth, hidden in enumerate(self.hidden, len(launch.parameters)):
            if isinstance(hidden, Table) and nth in self._first_writes:
                raise self._first_writes[nth].error(
                    f"a kernel can only read {hidden.label}; pass it as an argument to write it"
                )
        pipeline.start(kernel)

        statements = ir.walk(kernel.top.body)
        self.assumptions, self.uses_groups = kernel.assumptions, kernel.uses_groups
        self.written = [nth for nth in self._first_writes if nth < len(launch.parameters)]
        self.has_loops = any(isinstance(s, ir.Loop | ir.For) for s in statements)
        # `load` sets one of these two. `native` lists the fields of Rust's `NativeCode`.
        self.native: list[int] | None = None
        self.gpu_program: GpuProgram | None = None

        self._checks, self._first_group_use = kernel.checks, kernel.first_group_use
        self._may_fail = any(map(ir.may_fail, statements))
        self._device, self._level = device, level
        if device == "cpu":
            plan = vectorization.plan(kernel, level, lanes)
            self.source, state_bytes = emit_module(plan, level)
            shared_bytes = kernel.space_bytes[ir.Space.SHARED]
            self._native_properties = [
                plan.main.lanes,
                state_bytes,
                shared_bytes,
                plan.cost,
                plan.lane_axis,
            ]
            self.has_open_loops = any(map(polling.is_open_loop, statements))
            # Private bins hold real numbers, and must not change the order of a buffer's entries.
            real = [nth for nth, x in enumerate(launch.parameters) if x.dtype not in COMPLEX_PARTS]
            self.accumulated = [
                (x.argument, x.start, kind.value)
                for x, kind in accumulation.find_accumulated(kernel).items()
                if x.argument in real
            ]
        else:
            is_cuda = device.startswith("cuda")
            self._specialized = specialize(kernel, is_cuda)
            self._dynamic_shared_bytes = dynamic_shared_bytes(kernel) if is_cuda else 0
            pipeline.finish(kernel)
            dtypes = {x.dtype for x in ir.operands_of(kernel.top.body)}
            if ir.DType.FLOAT64 in dtypes and not _has_float64(device):
                raise TypeError(
                    f"kernel: the code needs float64, which {device} lacks; pass float32 arguments,"
                    " and cast to float32"
                )
            self.source = emit_source(kernel)
        self._is_long = outlining.is_long(kernel)

    def load(self) -> Variant:
        """Compiles the source to machine code and loads it. A long kernel may take seconds."""
        if self._device != "cpu":
            arguments = (
                self._device,
                self.source,
                self._specialized,
                self.uses_groups,
                self._may_fail,
                self._dynamic_shared_bytes,
            )
            self.gpu_program = self._wait_for(functools.partial(GpuProgram, *arguments))
            return self
        # This import loads llvmlite, which GPU kernels do not need.
        from raddle._compiler.cpu import jit

        code = self._wait_for(functools.partial(jit.object_code, self.source, self._level))
        self.native = [jit.load(code, self), *self._native_properties]
        return self

    def _wait_for(self, work: Callable[[], T]) -> T:
        return interruptibly(work) if self._is_long else work()

    def report(self, check: int, bits: int, length: int) -> NoReturn:
        """Raises the error of a failed check. ``bits`` holds the number that failed."""
        raise self._checks[check].exception(bits, length)

    def finish(self, arrays: list[Array], fault: tuple[int, int, int] | None) -> None:
        """Passes each journal the buffer that the launch filled, from the hidden ``arrays``."""
        pairs = zip(self.hidden, arrays, strict=True)
        buffers = [(owner, array) for owner, array in pairs if not isinstance(owner, Table)]
        for owner, array in sorted(buffers, key=lambda buffer: buffer[0].rank):
            owner.finish(array, fault)

    def check_converted(self, values: list[Any], converted: list[bool]) -> None:
        """Rejects a written argument that overlaps another, if either one is ``converted``.

        The kernel gets a copy of a converted argument, so writes to one would not reach the other.
        """
        arguments = values + [x.source if isinstance(x, Table) else None for x in self.hidden]
        on_host = [
            nth
            for nth, x in enumerate(arguments)
            if converted[nth]
            or isinstance(x, np.ndarray)
            or (isinstance(x, Array) and str(x.device) == "cpu")
        ]
        for nth, other in itertools.product(set(self.written).intersection(on_host), on_host):
            pair = arguments[nth], arguments[other]
            shares_copy = pair[0] is pair[1] and other < len(values)
            is_copy = (converted[nth] or converted[other]) and not shares_copy
            if is_copy and np.shares_memory(np.asarray(pair[0]), np.asarray(pair[1])):
                raise ValueError(
                    f"kernel: {self._labels[nth]} and {self._labels[other]} overlap, and one is"
                    " big-endian or misaligned; convert their base with rd.array first"
                )

    def refuse_overlap(self, argument: int, other: int) -> NoReturn:
        overlapped = "itself" if other == argument else self._labels[other]
        raise ValueError(
            f"kernel: {self._labels[argument]} overlaps {overlapped} on the host; move their base"
            f" to {self._device} first"
        )

    def refuse_write(self, argument: int, why: str) -> NoReturn:
        label = self._labels[argument]
        message = f"{label} is read-only, or a list, but the kernel writes to it: {why}"
        raise ValueError(self._first_writes[argument].describe(message))

    def refuse_forall(self) -> NoReturn:
        assert self._first_group_use
        raise self._first_group_use.error(
            "this kernel needs work-groups; launch it as k[groups, group_size](...)"
        )


def _first_writes(kernel: ir.Kernel) -> dict[int, ir.Position]:
    """Maps the index of each argument that the kernel writes to the position of the first write."""
    positions: dict[int, ir.Position] = {}
    for statement in ir.walk(kernel.top.body):
        match statement:
            case ir.Access(kind, ir.Array(argument=int(nth))) if kind is not ir.AccessKind.LOAD:
                positions.setdefault(nth, statement.position)
    return positions
