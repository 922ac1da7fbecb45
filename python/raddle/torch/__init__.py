"""Segment reductions on PyTorch's tensors, without copies and with autograd.

The ``scatter`` and ``segment_`` functions have torch_scatter's signatures and results.
"""

import torch

from raddle import _pickle
from raddle.torch import _derivatives  # noqa: F401 (it registers the autograd formulas)
from raddle.torch._pooling import embedding_bag, segment_reduce, segment_softmax
from raddle.torch._scatter import (
    scatter,
    scatter_add,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_softmax,
    scatter_sum,
    segment_coo,
    segment_csr,
)

__all__ = [
    "embedding_bag",
    "scatter",
    "scatter_add",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_sum",
    "segment_coo",
    "segment_csr",
    "segment_reduce",
    "segment_softmax",
]

# These only build arrays of numbers and check them, so `torch.load` may call them by default.
torch.serialization.add_safe_globals(
    [_pickle.restore_array, _pickle.restore_ragged, _pickle.restore_segments]
)
