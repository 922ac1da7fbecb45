"""The functions that torch_scatter builds from its scatters."""

from raddle.torch import scatter_log_softmax, scatter_logsumexp, scatter_softmax, scatter_std

__all__ = ["scatter_log_softmax", "scatter_logsumexp", "scatter_softmax", "scatter_std"]
