"""``GpuKernel``."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import raddle as rd
from raddle._raddle import CompiledKernel, _has_float64, _whole_buffer
from raddle.compat._wrappers import reraised_as
from raddle.compat.pygpu._context import (
    GpuArrayException,
    GpuContext,
    Unpicklable,
    UnsupportedException,
    check_runs_c,
    context_or_default,
)
from raddle.compat.pygpu._gpu_array import GpuArray
from raddle.compat.pygpu._typecodes import as_dtype

DEFAULT_GROUP_SIZE = 256
PRELUDE_MACROS = ("GLOBAL", "LOCAL", "SHARED", "DEVICE")
PRELUDE_NAMES = [
    "f32",
    "f64",
    "num_groups",
    *(f"{sign}{bits}" for sign in "iu" for bits in (8, 16, 32, 64)),
]
PRELUDE_NAMES += ["local_id", "group_id", "global_id", "local_size", "global_size"]
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]cluda\.h[">].*$', re.MULTILINE)


def as_str(given: str | bytes) -> str:
    return given.decode() if isinstance(given, bytes) else given


def with_header(source: str, kernel: str) -> str:
    """Expands the source's ``#include`` of ``cluda.h``, if any, and keeps its line numbers."""
    header = (Path(__file__).parent / "cluda.h").read_text()
    names = "".join(f"#undef {name}\n" for name in PRELUDE_MACROS) + "".join(
        f"#define {name} ga_users_{name}\n" for name in PRELUDE_NAMES if name != kernel
    )
    # The header uses raddle's prelude, so it goes first. `names` then hides the prelude's names,
    # so that the user's source may define them.
    return header * bool(INCLUDE.search(source)) + names + "#line 1\n" + INCLUDE.sub("", source)


class GpuKernel(Unpicklable):
    """A kernel in C. Each of ``types`` is ``GpuArray``, a dtype, ``SIZE`` or ``SSIZE``."""

    preflsize = 32
    _checks_types = True

    def __init__(
        self,
        source: str,
        name: str,
        types: Sequence[Any],
        context: GpuContext | None = None,
        have_double: bool = False,
        have_small: bool = False,
        have_complex: bool = False,
        have_half: bool = False,
        cuda: bool = False,
        opencl: bool = False,
    ) -> None:
        self.context, self.numargs = context_or_default(context), len(types)
        kind, device = self.context.kind, self.context.device
        check_runs_c(self.context, "GpuKernel", "raddle.kernel runs Python")
        if have_complex or (have_double and not _has_float64(device)):
            raise UnsupportedException(
                f"GpuKernel: C on {device} has no"
                f" {'complex numbers' if have_complex else 'float64'}"
            )
        if cuda != opencl and cuda != (kind == b"cuda"):
            raise UnsupportedException(
                f"GpuKernel: the source is {'CUDA' if cuda else 'OpenCL'},"
                f" but the context is {device}"
            )
        self._types = [
            None if isinstance(t, type) and issubclass(t, GpuArray) else as_dtype(t) for t in types
        ]
        with reraised_as(GpuArrayException, rd.KernelError):
            self._compiled = CompiledKernel(
                with_header(as_str(source), as_str(name)),
                as_str(name),
                device,
                checks_types=self._checks_types,
            )
        self.maxlsize = self._compiled.largest_group

    def __call__(
        self, *args: Any, n: int | None = None, gs: Any = None, ls: Any = None, shared: int = 0
    ) -> None:
        """Runs at least ``n`` work-items, or ``gs`` groups of ``ls``.

        An array is passed as its whole buffer, so the kernel must add the array's ``offset``.
        """
        if len(args) != self.numargs:
            raise TypeError(f"Expected {self.numargs} arguments, got {len(args)}")
        if n is None and (gs is None or ls is None):
            raise ValueError("Must specify size (n) or both gs and ls")
        if n is not None:
            gs, ls = (x[0] if isinstance(x, Sequence) and len(x) == 1 else x for x in (gs, ls))
            ls = ls or min(self.maxlsize, max(1, -(-int(n) // gs)) if gs else DEFAULT_GROUP_SIZE)
            gs = gs or -(-int(n) // ls)
        values = tuple(map(_argument, range(len(args)), args, self._types))
        with reraised_as(GpuArrayException, ValueError, RuntimeError):
            self._compiled.launch(gs, ls, values, shared)


def _argument(nth: int, value: Any, dtype: np.dtype[Any] | None) -> Any:
    if dtype is not None:
        return dtype.type(value)
    if not isinstance(value, GpuArray):
        raise TypeError(f"argument {nth} must be a GpuArray, not {type(value).__name__}")
    whole = _whole_buffer(value.array)[0]
    return whole[: whole.size - whole.size % value.itemsize].view(value.dtype)


class _GeneratedKernel(GpuKernel):
    """A kernel whose C parameters were generated from ``types``, so they need no type check."""

    _checks_types = False


@functools.lru_cache(256)
def _generated(source: str, types: tuple[Any, ...], context: GpuContext) -> GpuKernel:
    return _GeneratedKernel(source, "ga_run", types, context)


def run_generated(
    context: GpuContext,
    preamble: str,
    parameters: Sequence[tuple[str, Any, Any]],
    body: str,
    **launch: Any,
) -> None:
    """Compiles, caches and launches a kernel. A parameter is (C declaration, type, value)."""
    declarations, types, values = zip(*parameters, strict=True)
    source = (
        f'#include "cluda.h"\n{preamble}\n'
        f"KERNEL void ga_run({', '.join(declarations)}) {{\n{body}\n}}\n"
    )
    _generated(source, types, context)(*values, **launch)
