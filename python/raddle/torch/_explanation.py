"""``explain``: what the back end of ``torch.compile`` does with a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch


def explain(model: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """Runs a model once, and says what ``backend="raddle"`` fuses, and why it leaves the rest.

    It clears the caches of ``torch.compile``, so compiled models compile again at their next call.
    """
    # This import loads PyTorch's compiler, which takes seconds.
    from raddle.torch._backend.entry import rewritten

    graphs: list[list[str]] = []

    def recording(module: torch.fx.GraphModule, _: Any) -> Any:
        graphs.append([])
        return rewritten(module, graphs[-1]).forward

    # Each compilation of a function counts towards PyTorch's limit, after which it runs eagerly.
    torch.compiler.reset()
    try:
        torch.compile(model, backend=recording)(*args, **kwargs)
    finally:
        torch.compiler.reset()
    lines = []
    for nth, notes in enumerate(graphs, 1):
        lines += [f"Graph {nth} of {len(graphs)}:"]
        lines += [f"  {note}" for note in notes or ["It has no scatter, and is left alone."]]
    return "\n".join(lines or ["PyTorch captured no graph."])
