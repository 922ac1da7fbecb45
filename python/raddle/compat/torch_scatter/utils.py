"""The helper that programs import from ``torch_scatter.utils``."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """Expands the index ``src`` to the shape of ``other``.

    A vector lies along ``dim``. Any other index lies along the leading dimensions.
    """
    before = dim % other.dim() if src.dim() == 1 else 0
    after = other.dim() - src.dim() - before
    return src.reshape([1] * before + list(src.shape) + [1] * after).expand_as(other)
