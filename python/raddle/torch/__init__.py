"""Segment reductions on PyTorch's tensors, without copies and with autograd.

The ``scatter`` functions, ``segment_coo`` and ``segment_csr`` have torch_scatter's signatures and
results.

A call starts in ``_scatter`` or ``_pooling``, which describe its groups as tensors (``_groups``)
and call one of the registered ``_operators``. The operator's kernel passes the tensors' memory to
raddle (``_memory``). ``_derivatives`` holds the autograd formulas, and ``_registration`` attaches
kernels and formulas to PyTorch's dispatcher.
"""

import torch

from raddle import _pickle
from raddle.torch import _derivatives  # noqa: F401 (importing it registers the formulas)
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

# These functions only build and validate numeric arrays, so `torch.load` may call them by default.
torch.serialization.add_safe_globals(
    [_pickle.restore_array, _pickle.restore_ragged, _pickle.restore_segments]
)
