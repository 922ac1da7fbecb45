"""Optimizers whose steps for a sparse gradient read and write only the rows that it names.

Each extends PyTorch's optimizer of the same name, which keeps the options and the state, and
updates all other parameters.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import raddle as rd
from raddle.torch._memory import as_array
from raddle.torch._transposed import uses_of_used_rows


@torch.library.custom_op("raddle::sgd_step_", mutates_args=["table"], device_types="cpu")
def _sgd_step(table: Tensor, rows: Tensor, gradient: Tensor, rate: float) -> None:
    rd.add.at(as_array(table), as_array(rows), as_array(gradient) * -rate)


@torch.library.custom_op(
    "raddle::adagrad_step_", mutates_args=["table", "squares"], device_types="cpu"
)
def _adagrad_step(
    table: Tensor, squares: Tensor, rows: Tensor, gradient: Tensor, rate: float, eps: float
) -> None:
    used, d_rows, all_squares = as_array(rows), as_array(gradient), as_array(squares)
    if not (used[1:] > used[:-1]).all():
        # The step is not linear, so a row that is listed several times needs its total gradient.
        used, uses = uses_of_used_rows(used, len(table))
        d_rows = rd.segment_reduce(d_rows, uses.segments, "sum", indices=uses.order)
    totals = all_squares[used]
    totals += d_rows * d_rows
    all_squares[used] = totals
    rd.add.at(as_array(table), used, d_rows / (rd.sqrt(totals) + eps) * -rate)


def _has_row_gradient(parameter: Tensor, options: dict[str, Any]) -> bool:
    """Whether the gradient lists rows, and no option needs PyTorch's own step."""
    gradient = parameter.grad
    return (
        gradient is not None
        and gradient.is_sparse
        and gradient.sparse_dim() == 1
        and parameter.is_cpu
        and parameter.layout is torch.strided
        and parameter.is_floating_point()
        and not any(map(options.get, ("momentum", "weight_decay", "differentiable", "fused")))
    )


def _step(
    optimizer: Any,
    inherited: Any,
    step_rows: Callable[[Tensor, dict[str, Any], float], None],
    closure: Callable[[], Any] | None,
) -> Any:
    """Calls ``step_rows(parameter, options, rate)`` where it applies, and then ``inherited``."""
    loss, hidden = None, []
    if closure is not None:
        with torch.enable_grad():
            loss = closure()
    try:
        with torch.no_grad():
            for options in optimizer.param_groups:
                for parameter in options["params"]:
                    if _has_row_gradient(parameter, options):
                        rate = float(options["lr"])
                        step_rows(parameter, options, -rate if options["maximize"] else rate)
                        # The inherited step skips a parameter that has no gradient.
                        hidden.append((parameter, parameter.grad))
                        parameter.grad = None
        # PyTorch wraps the `step` of each class in the user's hooks, which must run only once.
        (inherited.__wrapped__ if getattr(inherited, "hooked", False) else inherited)(optimizer)
    finally:
        for parameter, gradient in hidden:
            parameter.grad = gradient
    return loss


class SGD(torch.optim.SGD):
    """``torch.optim.SGD``, with raddle's step for the sparse gradients of CPU tables."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        return _step(self, torch.optim.SGD.step, self._step_rows, closure)

    def _step_rows(self, table: Tensor, options: dict[str, Any], rate: float) -> None:
        _sgd_step(table, table.grad._indices()[0], table.grad._values(), rate)


class Adagrad(torch.optim.Adagrad):
    """``torch.optim.Adagrad``, with raddle's step for the sparse gradients of CPU tables."""

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        return _step(self, torch.optim.Adagrad.step, self._step_rows, closure)

    def _step_rows(self, table: Tensor, options: dict[str, Any], rate: float) -> None:
        state = self.state[table]
        if not state:
            # The constructor makes no state for a group that `add_param_group` adds later.
            state["step"] = torch.tensor(0.0)
            state["sum"] = torch.full_like(table, options["initial_accumulator_value"])
        rate /= 1 + float(state["step"]) * options["lr_decay"]
        rows, gradient = table.grad._indices()[0], table.grad._values()
        _adagrad_step(table, state["sum"], rows, gradient, rate, options["eps"])
        state["step"] += 1
