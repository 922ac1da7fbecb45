"""Registers operators so that PyTorch treats them like its own.

``torch.library.custom_op`` gives an operator neither forward mode nor ``torch.func.grad``, so this
module implements the kernels for the dispatcher's Autograd key itself.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch._C._dynamo import eval_frame
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.autograd.function import _SingleLevelFunction
from torch.jit._builtins import _register_builtin

from raddle.torch._streams import on_current_stream

Operator = Any
Function = Callable[..., Any]
_F = TypeVar("_F", bound=Function)

_LIBRARY = torch.library.Library("raddle", "DEF")
# Whether a kernel waits for the GPU depends on its operands, and on the plans that are cached. So a
# compiler must not put one in a CUDA graph unasked.
_TAGS = (torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag)
_KERNELS: dict[Operator, Function] = {}
_ONLY_CPU = torch._C.DispatchKeySet(torch._C.DispatchKey.CPU)


def hidden_from_dynamo(function: Function) -> Function:
    """Keeps ``torch.compile`` from tracing a function that native code calls, such as a kernel.

    ``torch.compiler.disable`` has the same effect, but imports the compiler, which takes seconds.
    """
    skip = eval_frame._FrameAction.SKIP
    eval_frame.set_code_exec_strategy(function.__code__, eval_frame._FrameExecStrategy(skip, skip))
    return function


def _implemented_by(kernel: Function) -> Operator:
    """Registers ``kernel`` for the operator of its name, and returns that operator."""
    name = kernel.__name__
    _LIBRARY.impl(name, hidden_from_dynamo(kernel), "CompositeExplicitAutograd")
    _LIBRARY.impl(name, hidden_from_dynamo(on_current_stream(kernel)), "CUDA")
    op = getattr(torch.ops.raddle, name).default
    _KERNELS[op] = kernel
    return op


def operator(
    fake: Function,
    columnwise: Sequence[str] = (),
    unless: Sequence[str] = (),
    vectors: Sequence[str] = (),
) -> Callable[[Function], Operator]:
    """Makes an annotated function the kernel of the operator ``raddle::<its name>``.

    ``fake`` returns empty tensors with the results' shapes and dtypes. ``columnwise`` names the
    operands whose columns are processed independently, so that ``vmap`` can treat the batch axis as
    more columns. ``unless`` names optional operands that, when passed, couple the columns.
    ``vectors`` names optional operands that couple them only if they have several axes.
    """

    def register(kernel: Function) -> Operator:
        name = kernel.__name__
        _LIBRARY.define(name + torch.library.infer_schema(kernel, mutates_args=()), tags=_TAGS)
        op = _implemented_by(kernel)
        torch.library.register_fake(op, _refusing_mixed_devices(op, fake), lib=_LIBRARY)
        rule = functools.partial(_batched, op, columnwise, unless, vectors)
        torch.library.register_vmap(op, rule, lib=_LIBRARY)
        return op

    return register


def scriptable(function: _F) -> _F:
    """Lets TorchScript call an annotated function that is written with other operators.

    A script calls it as the operator ``raddle::<its name>``, so its body may use all of Python.
    If it has an argument ``out``, it must write to that tensor and return it as its first result.
    """
    name, schema = function.__name__, torch.library.infer_schema(function, mutates_args=())
    if "Tensor? out" in schema:
        schema = schema.replace("Tensor? out", "Tensor(a!)? out")
        schema = re.sub(r"(-> \(?Tensor)", r"\1(a!)", schema)
    _LIBRARY.define(name + schema)
    _LIBRARY.impl(name, function, "CompositeImplicitAutograd")
    _register_builtin(function, f"raddle::{name}")
    return function


def _refusing_mixed_devices(op: Operator, fake: Function) -> Function:
    """Wraps ``fake`` so that it raises for a mix of meta and real operands.

    PyTorch calls ``fake`` if any operand is meta, and a real result would be left uninitialized.
    """

    def checked(*args: Any, **options: Any) -> Any:
        results = fake(*args, **options)
        first = results if isinstance(results, Tensor) else results[0]
        if not first.is_meta and any(isinstance(x, Tensor) and x.is_meta for x in args):
            raise ValueError(f"{op.name()}: one operand is on {first.device} and another on meta")
        return results

    return checked


@hidden_from_dynamo
def _batched(
    op: Operator,
    columnwise: Sequence[str],
    unless: Sequence[str],
    vectors: Sequence[str],
    info: Any,
    dims: Sequence[int | None],
    *args: Any,
) -> tuple[Any, int]:
    """The ``vmap`` rule: makes one call with the batch as extra columns if possible, or else one
    call for each sample."""
    names, size = [argument.name for argument in op._schema.arguments], info.batch_size
    operands = list(zip(names, args, dims, strict=True))

    def widened(x: Tensor, dim: int | None) -> Tensor:
        if dim is None:
            return x.unsqueeze(1).expand(-1, size, *x.shape[1:])
        if x.dim() == 1:
            raise ValueError(f"{op.name()}: an operand is 0-d, but needs an axis of rows")
        return x.movedim(dim, 1)

    if all(
        (name in columnwise or dim is None)
        and (name not in unless or x is None)
        and (name not in vectors or x is None or x.dim() == 1)
        for name, x, dim in operands
    ):
        wide = [
            widened(x, dim) if name in columnwise and x is not None else x
            for name, x, dim in operands
        ]
        return op(*wide), 1
    if size == 0:
        raise ValueError(f"{op.name()}: vmap over these operands needs at least one sample")
    samples = [
        op(*[x if dim is None else x.select(dim, nth) for _, x, dim in operands])
        for nth in range(size)
    ]
    if isinstance(samples[0], Tensor):
        return _stacked(op, samples), 0
    return tuple(_stacked(op, parts) for parts in zip(*samples, strict=True)), 0


def _stacked(op: Operator, samples: Sequence[Tensor]) -> Tensor:
    if any(sample.shape != samples[0].shape for sample in samples):
        raise ValueError(
            f"{op.name()}: the samples of this vmap differ in their numbers of groups or rows;"
            " pass count or dim_size"
        )
    return torch.stack(samples)


def _is_differentiated(args: Sequence[Any]) -> bool:
    """Whether reverse or forward mode tracks any operand, at the current ``torch.func`` level."""
    if torch.is_grad_enabled() and torch._C._any_requires_grad(*args):
        return True
    for x in args:
        if x is None or not isinstance(x, Tensor) or not (x.is_floating_point() or x.is_complex()):
            continue
        if not x.is_inference() and torch._unpack_dual(x, 0)[1] is not None:
            return True
    return False


def _below_autograd(op: Operator, keys: Any, args: Sequence[Any]) -> Any:
    keys = keys & torch._C._after_autograd_keyset
    with torch._C._AutoDispatchBelowAutograd():
        # If CPU is the only dispatch key left, redispatching would just call the kernel.
        if keys == _ONLY_CPU:
            return _KERNELS[op](*args)
        return op.redispatch(keys, *args)


def _register_autograd(op: Operator, differentiated: Function) -> None:
    @hidden_from_dynamo
    def kernel(keys: Any, *args: Any) -> Any:
        if _is_differentiated(args):
            return differentiated(keys, *args)
        return _below_autograd(op, keys, args)

    _LIBRARY.impl(op, kernel, "Autograd", with_keyset=True)


def without_derivative(op: Operator) -> Operator:
    """Makes autograd ignore ``op``, whose results are integers."""
    _LIBRARY.impl(op, torch.library.fallthrough_kernel, "Autograd")
    return op


def differentiate_as(op: Operator) -> Callable[[Function], Function]:
    """Runs an equivalent, differentiable function instead of ``op`` when autograd tracks a call."""

    def register(equivalent: Function) -> Function:
        _register_autograd(op, lambda keys, *args: equivalent(*args))
        return equivalent

    return register


def differentiate_by(op: Operator, save: Function, vjp: Function, jvp: Function) -> None:
    """Gives ``op``, which has one result, its formulas for reverse and forward mode.

    ``save(ctx, result, *args)`` saves tensors for both modes. ``vjp(ctx, dy, needed)`` returns a
    gradient for each argument, and ``jvp(ctx, saved, *tangents)`` returns the result's tangent.
    """

    # PyTorch turns autograd off around `forward` and `jvp`. The outer transforms of a nested
    # `torch.func` call would then treat the results as constants, so both re-enable autograd.
    def forward(ctx: Any, call: tuple[Any, bool, bool], *args: Any) -> Tensor:
        keys, is_reverse_on, is_forward_on = call
        if torch._C._are_functorch_transforms_active():
            with torch.set_grad_enabled(is_reverse_on), _set_fwd_grad_enabled(is_forward_on):
                result = _below_autograd(op, keys, args)
        else:
            result = _below_autograd(op, keys, args)
        ctx.set_materialize_grads(False)
        save(ctx, result, *args)
        return result

    @hidden_from_dynamo
    def backward(ctx: Any, dy: Tensor | None) -> tuple[Tensor | None, ...]:
        if dy is None:
            return (None,) * len(ctx.needs_input_grad)
        return None, *vjp(ctx, dy.to_dense() if dy.is_sparse else dy, ctx.needs_input_grad[1:])

    def tangent(ctx: Any, _: None, *tangents: Tensor | None) -> Tensor:
        with _set_fwd_grad_enabled(True):
            primals = [x if x is None else torch._unpack_dual(x, 0)[0] for x in ctx.saved_tensors]
            return jvp(ctx, primals, *tangents)

    node = _autograd_node(op, forward, backward, tangent)

    def record(keys: Any, *args: Any) -> Any:
        call = keys, torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        return _applied(node, call, args)

    _register_autograd(op, record)


def list_operator(fake: Function) -> Callable[[Function], Operator]:
    """Like ``operator``, for a kernel from a key and a list of tensors to another list."""

    def register(kernel: Function) -> Operator:
        name = kernel.__name__
        _LIBRARY.define(f"{name}(str key, Tensor[] operands) -> Tensor[]", tags=_TAGS)
        op = _implemented_by(kernel)
        torch.library.register_fake(op, fake, lib=_LIBRARY)
        torch.library.register_vmap(op, functools.partial(_for_each_sample, op), lib=_LIBRARY)
        return op

    return register


@hidden_from_dynamo
def _for_each_sample(
    op: Operator, info: Any, dims: Any, key: str, operands: list[Tensor]
) -> tuple[list[Tensor], int]:
    if info.batch_size == 0:
        raise ValueError(f"{op.name()}: vmap over these operands needs at least one sample")
    pairs = list(zip(operands, dims[1], strict=True))
    samples = [
        op(key, [x if dim is None else x.select(dim, nth) for x, dim in pairs])
        for nth in range(info.batch_size)
    ]
    return [_stacked(op, parts) for parts in zip(*samples, strict=True)], 0


def differentiate_lists_by(op: Operator, save: Function, vjp: Function, jvp: Function) -> None:
    """Like ``differentiate_by``, for a ``list_operator``.

    The formulas are ``save(ctx, key, operands, needed)``, ``vjp(ctx, dys, needed)`` and
    ``jvp(ctx, saved, tangents)``.
    """

    def forward(ctx: Any, call: tuple[Any, str, bool, bool], *operands: Tensor) -> Any:
        keys, key, is_reverse_on, is_forward_on = call
        if torch._C._are_functorch_transforms_active():
            with torch.set_grad_enabled(is_reverse_on), _set_fwd_grad_enabled(is_forward_on):
                results = _below_autograd(op, keys, (key, [*operands]))
        else:
            results = _below_autograd(op, keys, (key, [*operands]))
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*(x for x in results if not x.is_floating_point()))
        save(ctx, key, operands, ctx.needs_input_grad[1:])
        return (*results,)

    @hidden_from_dynamo
    def backward(ctx: Any, *dys: Tensor | None) -> tuple[Tensor | None, ...]:
        dense = [dy.to_dense() if dy is not None and dy.is_sparse else dy for dy in dys]
        return None, *vjp(ctx, dense, ctx.needs_input_grad[1:])

    def tangent(ctx: Any, _: None, *tangents: Tensor | None) -> Any:
        with _set_fwd_grad_enabled(True):
            return (*jvp(ctx, [torch._unpack_dual(x, 0)[0] for x in ctx.saved_tensors], tangents),)

    node = _autograd_node(op, forward, backward, tangent)

    @hidden_from_dynamo
    def kernel(keys: Any, key: str, operands: list[Tensor]) -> Any:
        if not _is_differentiated(operands):
            return _below_autograd(op, keys, (key, operands))
        call = keys, key, torch.is_grad_enabled(), torch._C._is_fwd_grad_enabled()
        return [*_applied(node, call, operands)]

    _LIBRARY.impl(op, kernel, "Autograd", with_keyset=True)


def _autograd_node(op: Operator, forward: Function, backward: Function, jvp: Function) -> Any:
    methods = {"forward": forward, "backward": backward, "jvp": jvp}
    return type(
        op._opname.title().replace("_", ""),
        (_SingleLevelFunction,),
        {name: staticmethod(method) for name, method in methods.items()},
    )


def _applied(node: Any, call: tuple[Any, ...], args: Sequence[Any]) -> Any:
    if not torch._C._are_functorch_transforms_active():
        return node.apply(call, *args)
    with enable_single_level_autograd_function():
        return node.apply(call, *args)
