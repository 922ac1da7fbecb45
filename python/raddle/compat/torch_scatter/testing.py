"""The parameters that tests of torch_scatter's functions import."""

from typing import Any

import torch

reductions = ["sum", "add", "mean", "min", "max"]
grad_dtypes = [torch.float32, torch.float64]
dtypes = [torch.float16, torch.bfloat16, *grad_dtypes, torch.int32, torch.int64]
devices = [torch.device(name) for name in ("cpu", "cuda:0")[: 1 + torch.cuda.is_available()]]


def tensor(x: Any, dtype: torch.dtype, device: torch.device) -> torch.Tensor | None:
    """Converts nested lists to a tensor, and passes ``None`` through."""
    if x is None:
        return None
    return torch.tensor(x).to(device, dtype)
