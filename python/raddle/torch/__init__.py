"""Segment reductions on PyTorch's tensors, without copies and with autograd.

The ``scatter``, ``*_coo`` and ``*_csr`` functions have torch_scatter's signatures and results.
``radius``, ``knn``, their ``*_graph`` forms and ``fps`` have torch_cluster's.

A call starts in a module such as ``_scatter``, which describes its groups as tensors (``_groups``)
and calls one of the registered ``_operators``. The operator's kernel passes the tensors' memory to
raddle (``_memory``), on PyTorch's current stream (``_streams``). ``_derivatives`` holds the
autograd formulas, and ``_registration`` attaches kernels and formulas to PyTorch's dispatcher.
"""

import torch

from raddle import _pickle
from raddle.torch import _derivatives  # noqa: F401 (importing it registers the formulas)
from raddle.torch._embedding import EmbeddingBag, embedding_bag
from raddle.torch._explanation import explain
from raddle.torch._optimizers import SGD, Adagrad
from raddle.torch._per_segment import per_segment
from raddle.torch._pooling import (
    gather,
    segment_broadcast,
    segment_cumsum,
    segment_reduce,
    segment_softmax,
)
from raddle.torch._ragged import Ragged
from raddle.torch._torch_cluster import fps, knn, knn_graph, radius, radius_graph
from raddle.torch._torch_scatter import (
    gather_coo,
    gather_csr,
    scatter,
    scatter_add,
    scatter_log_softmax,
    scatter_logsumexp,
    scatter_max,
    scatter_mean,
    scatter_min,
    scatter_mul,
    scatter_softmax,
    scatter_std,
    scatter_sum,
    segment_add_coo,
    segment_add_csr,
    segment_coo,
    segment_csr,
    segment_max_coo,
    segment_max_csr,
    segment_mean_coo,
    segment_mean_csr,
    segment_min_coo,
    segment_min_csr,
    segment_sum_coo,
    segment_sum_csr,
)

__all__ = [
    "SGD",
    "Adagrad",
    "EmbeddingBag",
    "Ragged",
    "embedding_bag",
    "explain",
    "fps",
    "gather",
    "gather_coo",
    "gather_csr",
    "knn",
    "knn_graph",
    "per_segment",
    "radius",
    "radius_graph",
    "scatter",
    "scatter_add",
    "scatter_log_softmax",
    "scatter_logsumexp",
    "scatter_max",
    "scatter_mean",
    "scatter_min",
    "scatter_mul",
    "scatter_softmax",
    "scatter_std",
    "scatter_sum",
    "segment_add_coo",
    "segment_add_csr",
    "segment_broadcast",
    "segment_coo",
    "segment_csr",
    "segment_cumsum",
    "segment_max_coo",
    "segment_max_csr",
    "segment_mean_coo",
    "segment_mean_csr",
    "segment_min_coo",
    "segment_min_csr",
    "segment_reduce",
    "segment_softmax",
    "segment_sum_coo",
    "segment_sum_csr",
]

# These functions only build and validate numeric arrays, so `torch.load` may call them by default.
torch.serialization.add_safe_globals(
    [_pickle.restore_array, _pickle.restore_ragged, _pickle.restore_segments]
)
