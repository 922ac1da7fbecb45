"""The operators that run compiled ``per_segment`` functions, and their derivatives.

An operator cannot take a Python object, so it takes a key. A function's key is followed by one part
for each time that it was differentiated, which says which gradients are wanted and which are given.
"""

from __future__ import annotations

import hashlib
import itertools
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle._compiler.arrays.derivatives import execution
from raddle._compiler.arrays.derivatives.computation import Computation
from raddle._compiler.arrays.derivatives.function import DifferentiableVariant, SourceKey
from raddle._compiler.arrays.ir import nodes
from raddle._compiler.arrays.ir.printer import format_program
from raddle._compiler.arrays.signature import Source
from raddle.torch._groups import plan_of
from raddle.torch._memory import as_array, copy_to_tensor
from raddle.torch._registration import differentiate_lists_by, list_operator, without_derivative
from raddle.torch._streams import check_can_wait

_VARIANTS = weakref.WeakValueDictionary[str, DifferentiableVariant]()
_KEYS = weakref.WeakKeyDictionary[DifferentiableVariant, str]()
_SERIAL_NUMBERS = itertools.count()
# A traced graph holds only keys, so the variants that it may run are kept for ever.
_TRACED: set[DifferentiableVariant] = set()
OWN_SOURCES = Source.CAPTURED, Source.RESULT_OFFSETS, Source.LENGTHS


def key_of(variant: DifferentiableVariant) -> str:
    if variant not in _KEYS:
        # PyTorch caches graphs on disk by their text, so one key must never mean two programs.
        forward = variant.forward
        texts = [format_program(step.program) for step in forward.steps]
        texts += [f"{x.dtype}{nodes.fixed_size(x.shape)}" for x in forward.outputs]
        digest = hashlib.sha256("".join(texts).encode()).hexdigest()[:12]
        _KEYS[variant] = key = f"{forward.name.replace('/', '')}:{next(_SERIAL_NUMBERS)}:{digest}"
        _VARIANTS[key] = variant
    return _KEYS[variant]


def _variant(key: str) -> DifferentiableVariant:
    if (variant := _VARIANTS.get(key.partition("/")[0])) is None:
        raise RuntimeError(f"raddle.torch: the function {key} was not compiled in this process")
    return variant


def _computation(key: str) -> Computation:
    computation = _variant(key).forward
    for part in key.split("/")[1:]:
        wanted, given = (tuple([flag == "1" for flag in flags]) for flags in part.split("-"))
        computation = computation.vjp(wanted, given)
    return computation


def _derivative_key(key: str, wanted: Sequence[bool], given: Sequence[bool]) -> str:
    return f"{key}/" + "-".join("".join(["01"[x] for x in flags]) for flags in (wanted, given))


def _torch_dtype(node: nodes.Node) -> torch.dtype:
    return getattr(torch, node.dtype.value)


def _converted(computation: Computation, symbol: nodes.Node, x: Tensor, is_read: bool) -> Any:
    if isinstance(symbol, nodes.Number):
        check_can_wait(computation.name, x.is_cuda)
        return x.item()
    if x.dtype != _torch_dtype(symbol):
        raise TypeError(f"{computation.name}: an operand is {x.dtype}, not {symbol.dtype}")
    if symbol in computation.offsets:
        return plan_of(x, None)
    return as_array(x.contiguous()) if is_read else x


def _device(computation: Computation, operands: Sequence[Tensor]) -> torch.device:
    """Numbers and offsets may be on the CPU wherever the arrays are."""
    devices = {
        x.device
        for symbol, x in zip(computation.inputs, operands, strict=False)
        if isinstance(symbol, nodes.Parameter) and symbol not in computation.offsets
    }
    if len(devices) > 1:
        listed = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"{computation.name}: the arguments are on {listed}")
    return devices.pop()


def _empty_outputs(computation: Computation, operands: Sequence[Tensor]) -> list[Tensor]:
    lengths = computation.lengths([x.shape for x in operands], may_compare=False)
    device = _device(computation, operands)
    return [
        torch.empty(
            [n if isinstance(n, int) else lengths[n] for n in x.shape],
            dtype=_torch_dtype(x),
            device=device,
        )
        for x in computation.outputs
    ]


def _fake_run(key: str, operands: list[Tensor]) -> list[Tensor]:
    _TRACED.add(_variant(key))
    return _empty_outputs(_computation(key), operands)


@list_operator(_fake_run)
def run_computation(key: str, operands: list[Tensor]) -> list[Tensor]:
    computation = _computation(key)
    if "/" not in key and not _variant(key).is_current():
        raise RuntimeError(
            f"{computation.name}: a global that the function reads has changed since PyTorch traced"
            " the call; pass it as an argument, or call torch.compiler.reset()"
        )
    triples = zip(computation.inputs, operands, computation.is_read, strict=True)
    arrays = [_converted(computation, *triple) for triple in triples]
    results, device = _empty_outputs(computation, operands), _device(computation, operands)
    execution.run(computation, arrays, str(device), [*map(as_array, results)])
    return results


def _argument_sources(variant: DifferentiableVariant) -> list[tuple[SourceKey, nodes.Node]]:
    pairs = zip(variant.sources, variant.forward.inputs, strict=True)
    return [(source, symbol) for source, symbol in pairs if source[0] not in OWN_SOURCES]


def _first_array(variant: DifferentiableVariant, operands: Sequence[Tensor]) -> Tensor:
    pairs = zip(_argument_sources(variant), operands, strict=True)
    return next(
        x for ((source, _), symbol), x in pairs if source is Source.ARGUMENT and symbol.shape
    )


def _fake_own_operands(key: str, operands: list[Tensor]) -> list[Tensor]:
    variant, made = _variant(key), []
    like, counts = _first_array(variant, operands), []
    for (_, symbol), x in zip(_argument_sources(variant), operands, strict=True):
        if symbol in variant.forward.offsets and variant.forward.offsets[symbol].group_count:
            counts.append(x.shape[0] - 1)
        elif symbol.shape[:1] == (variant.forward.steps[-1].group_count,):
            counts.append(x.shape[0])
    for (source, _), symbol in zip(variant.sources, variant.forward.inputs, strict=True):
        shape: Any = symbol.shape
        if source is Source.RESULT_OFFSETS:
            shape = [counts[0] + 1]
        elif source is Source.LENGTHS:
            shape = [torch.library.get_ctx().new_dynamic_size(), 0]
        if source in OWN_SOURCES:
            made.append(like.new_empty(shape, dtype=_torch_dtype(symbol)))
    return made


@without_derivative
@list_operator(_fake_own_operands)
def own_operands(key: str, operands: list[Tensor]) -> list[Tensor]:
    """Takes the operands that come from arguments, and makes the others."""
    variant = _variant(key)
    pairs = zip(_argument_sources(variant), operands, strict=True)
    given = {source: _converted(variant.forward, x, own, True) for (source, x), own in pairs}
    made = variant.own_operands(given.__getitem__, str(_first_array(variant, operands).device))
    arrays = (made[source] for source in variant.sources if source[0] in OWN_SOURCES)
    return [copy_to_tensor(x.offsets if isinstance(x, rd.Segments) else x) for x in arrays]


def _float_outputs(computation: Computation) -> list[bool]:
    return [x.dtype.is_float for x in computation.outputs]


def _save(ctx: Any, key: str, operands: Sequence[Tensor], needed: Sequence[bool]) -> None:
    ctx.key, ctx.variant = key, _variant(key)
    ctx.save_for_forward(*operands)
    derivative = _computation(_derivative_key(key, needed, _float_outputs(_computation(key))))
    # If the gradient needs only an operand's shape, one broadcast zero is saved in its place.
    ctx.save_for_backward(
        *(
            x if is_read else x.new_zeros(()).expand(x.shape)
            for x, is_read in zip(operands, derivative.is_read, strict=False)
        )
    )


def _spread(values: Sequence[Any], flags: Sequence[bool]) -> list[Any]:
    remaining = iter(values)
    return [next(remaining) if flag else None for flag in flags]


def _vjp(ctx: Any, dys: Sequence[Tensor | None], needed: Sequence[bool]) -> list[Tensor | None]:
    given = [dy is not None for dy in dys]
    # A gradient of zeros would make autograd visit the operand's history, which may give NaN.
    is_written = _computation(_derivative_key(ctx.key, needed, given)).is_written
    needed = [*map(bool, _spread(is_written, needed))]
    if not any(needed):
        return [None] * len(needed)
    key = _derivative_key(ctx.key, needed, given)
    operands = [*ctx.saved_tensors, *(dy for dy in dys if dy is not None)]
    return _spread(run_computation(key, operands), needed)


def _jvp(ctx: Any, saved: list[Tensor], tangents: Sequence[Tensor | None]) -> list[Tensor | None]:
    """A vector-Jacobian product is linear in its vector, and its transpose is the tangent."""
    computation = _computation(ctx.key)
    is_float, given = _float_outputs(computation), [x for x in tangents if x is not None]
    backward = _derivative_key(ctx.key, [x is not None for x in tangents], is_float)
    outputs = itertools.compress(_empty_outputs(computation, saved), is_float)
    vectors = [x.new_zeros(()).expand(x.shape) for x in outputs]
    wanted = [False] * len(saved) + [True] * len(vectors)
    key = _derivative_key(backward, wanted, [True] * len(given))
    return _spread(run_computation(key, [*saved, *vectors, *given]), is_float)


differentiate_lists_by(run_computation, _save, _vjp, _jvp)
