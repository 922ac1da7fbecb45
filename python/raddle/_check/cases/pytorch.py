"""``raddle.torch`` on a side stream and in a CUDA graph. Only the cases import PyTorch.

In each case the values arrive late, so a call that runs on another stream, or outside the graph,
sees zeros.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import raddle as rd
from raddle._check.case import Case, Inputs, Results

Step = Callable[[Any], Results]


def unavailable() -> str | None:
    """Why these cases cannot run, if they cannot."""
    try:
        import torch
    except ImportError:
        return "PyTorch is not installed"
    return None if torch.cuda.is_available() else "this PyTorch cannot use CUDA"


@rd.per_segment
def log_sum_exp(x: Any) -> Any:
    return np.log(np.exp(x).sum(axis=0) + 1)


def _training_step(inputs: Inputs) -> tuple[Step, Any]:
    """Returns a forward and backward pass, and the tensor to apply it to."""
    import torch

    import raddle.torch as rt

    rows = inputs.size // 32
    groups, fused = inputs.segments(rows, 20), rt.per_segment(log_sum_exp)

    def step(values: Any) -> Results:
        x = values.detach().requires_grad_()
        pooled = rt.segment_reduce(x * rt.segment_softmax(x, groups), groups, "sum")
        y = pooled + fused(rt.Ragged(x, groups))
        return {"y": y.detach(), "gradient": torch.autograd.grad(y.square().sum(), x)[0]}

    return step, torch.from_numpy(inputs.floats(rows, 32).numpy()).to(inputs.device)


def _warmed_up_stream(step: Step, staged: Any) -> Any:
    """Returns a new stream, on which ``step`` has compiled its kernels and finished."""
    import torch

    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        for _ in range(3):
            step(staged)
    torch.cuda.synchronize()
    return stream


def _on_side_stream(step: Step, values: Any, staged: Any) -> Results:
    import torch

    with torch.cuda.stream(_warmed_up_stream(step, staged)):
        # These products keep the stream busy while the host queues the step.
        busy = staged.new_zeros(4096, 4096)
        for _ in range(20):
            busy = busy @ busy
        staged.copy_(values)
        return {name: result.cpu() for name, result in step(staged).items()}


def _in_graph(step: Step, values: Any, staged: Any) -> Results:
    import torch

    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=_warmed_up_stream(step, staged)):
        results = step(staged)
    graph.replay()
    staged.copy_(values)
    graph.replay()
    return {name: result.cpu() for name, result in results.items()}


def _run(inputs: Inputs, on_gpu: Callable[[Step, Any, Any], Results]) -> Results:
    import torch

    step, values = _training_step(inputs)
    if inputs.device == "cpu":
        return step(values)
    with torch.cuda.device(values.device):
        return on_gpu(step, values, torch.zeros_like(values))


def side_stream(inputs: Inputs) -> Results:
    return _run(inputs, _on_side_stream)


def graph_capture(inputs: Inputs) -> Results:
    return _run(inputs, _in_graph)


CASES = [Case(side_stream, tolerance=1e-4), Case(graph_capture, tolerance=1e-4)]
