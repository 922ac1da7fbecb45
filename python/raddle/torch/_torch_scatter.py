"""The 25 functions of torch_scatter, with its signatures.

``torch.jit.script`` compiles these functions, so each only calls a ``scriptable`` one.
"""

from __future__ import annotations

from torch import Tensor

from raddle.torch import _gathers, _scatter


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the elements of ``src`` that have the same ``index``, along ``dim``."""
    return _scatter.scatter(src, index, dim, out, dim_size, reduce)


def scatter_sum(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` with ``reduce="sum"``."""
    return _scatter.scatter(src, index, dim, out, dim_size, "sum")


scatter_add = scatter_sum


def scatter_mul(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` with ``reduce="mul"``."""
    return _scatter.scatter(src, index, dim, out, dim_size, "mul")


def scatter_mean(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> Tensor:
    """``scatter`` with ``reduce="mean"``. Integer means round down, and an empty group gives 0."""
    return _scatter.scatter(src, index, dim, out, dim_size, "mean")


def scatter_max(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The maxima and their indices along ``dim``. An empty group gives 0 and ``src.size(dim)``."""
    return _scatter.scatter_extremes(src, index, dim, out, dim_size, "max")


def scatter_min(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
) -> tuple[Tensor, Tensor]:
    """The minima and their indices along ``dim``. An empty group gives 0 and ``src.size(dim)``."""
    return _scatter.scatter_extremes(src, index, dim, out, dim_size, "min")


def scatter_std(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:
    """The standard deviation of each group, which is 0 for fewer than two elements.

    The elements of ``out`` are added to the sums of squared deviations.
    """
    return _scatter.scatter_std(src, index, dim, out, dim_size, unbiased)


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """The logarithm of each group's sum of exponentials, which includes the element of ``out``.

    An empty group gives 0, or keeps the element of ``out``. ``eps`` is added to the sum, after
    the sum is divided by its greatest term.
    """
    return _scatter.scatter_logsumexp(src, index, dim, out, dim_size, eps)


def scatter_softmax(
    src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None
) -> Tensor:
    """The softmax over the elements of ``src`` that have the same ``index``, along ``dim``."""
    return _scatter.scatter_softmax(src, index, dim, dim_size)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of ``scatter_softmax``. ``eps`` is that of ``scatter_logsumexp``."""
    return _scatter.scatter_log_softmax(src, index, dim, eps, dim_size)


def segment_coo(
    src: Tensor,
    index: Tensor,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """``scatter`` along the last dimension of ``index``. Integer means round towards zero."""
    return _scatter.segment_coo(src, index, out, dim_size, reduce)


def segment_sum_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """``segment_coo`` with ``reduce="sum"``."""
    return _scatter.segment_coo(src, index, out, dim_size, "sum")


segment_add_coo = segment_sum_coo


def segment_mean_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> Tensor:
    """``segment_coo`` with ``reduce="mean"``."""
    return _scatter.segment_coo(src, index, out, dim_size, "mean")


def segment_max_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """``scatter_max`` along the last dimension of ``index``."""
    return _scatter.scatter_extremes(src, index, index.dim() - 1, out, dim_size, "max")


def segment_min_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None
) -> tuple[Tensor, Tensor]:
    """``scatter_min`` along the last dimension of ``index``."""
    return _scatter.scatter_extremes(src, index, index.dim() - 1, out, dim_size, "min")


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """The elements of ``src`` at ``index``, along the last dimension of ``index``."""
    return _gathers.gather_coo(src, index, out)


def segment_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum"
) -> Tensor:
    """Reduces the ranges between the offsets along the last dimension of ``indptr``."""
    return _scatter.segment_csr(src, indptr, out, reduce)


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """``segment_csr`` with ``reduce="sum"``."""
    return _scatter.segment_csr(src, indptr, out, "sum")


segment_add_csr = segment_sum_csr


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """``segment_csr`` with ``reduce="mean"``."""
    return _scatter.segment_csr(src, indptr, out, "mean")


def segment_max_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The maxima of the ranges and their indices. An empty range gives 0 and the axis's length."""
    return _scatter.segment_csr_extremes(src, indptr, out, "max")


def segment_min_csr(
    src: Tensor, indptr: Tensor, out: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """The minima of the ranges and their indices. An empty range gives 0 and the axis's length."""
    return _scatter.segment_csr_extremes(src, indptr, out, "min")


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Repeats each element of ``src`` over its range, along the last dimension of ``indptr``.

    A position outside every range is 0, or keeps the element of ``out``.
    """
    return _gathers.gather_csr(src, indptr, out)
