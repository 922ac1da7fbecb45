"""Segment reductions on PyTorch's tensors, without copies and with autograd.

The ``scatter`` and ``segment_`` functions have torch_scatter's signatures and results.
"""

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
