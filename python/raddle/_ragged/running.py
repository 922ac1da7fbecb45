"""The methods of ``Ragged`` that run along each innermost list."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self, SupportsIndex

from raddle._raddle import (
    _list_diff,
    _list_rolling,
    _list_scan,
    _list_shift,
    segment_cumsum,
    segment_softmax,
)
from raddle._ragged.nesting import Lists

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike


class Running(Lists):
    """Scans, shifts and rolling windows."""

    __slots__ = ()

    def cumsum(self) -> Self:
        """The sum so far, along each list. Integers widen to 64 bits."""
        return self._with_leaves(segment_cumsum(*self._numbers("cumsum")))

    def cumprod(self) -> Self:
        """The product so far, along each list. Integers widen to 64 bits."""
        return self._with_leaves(_list_scan(*self._numbers("cumprod"), "cumprod"))

    def cummax(self) -> Self:
        """The greatest value so far, along each list. NaN propagates."""
        return self._with_leaves(_list_scan(*self._numbers("cummax"), "cummax"))

    def cummin(self) -> Self:
        """The least value so far, along each list. NaN propagates."""
        return self._with_leaves(_list_scan(*self._numbers("cummin"), "cummin"))

    def softmax(self) -> Self:
        """``exp`` of each value, divided by the sum of those over its list."""
        return self._with_leaves(segment_softmax(*self._numbers("softmax")))

    def diff(self, *, lag: SupportsIndex = 1) -> Self:
        """Each value minus the one ``lag`` places before it. A list gets that much shorter."""
        return self._with_leaves(*_list_diff(*self._numbers("diff"), lag))

    def shift(self, n: SupportsIndex = 1, fill: ArrayLike = 0) -> Self:
        """Moves each list ``n`` places towards its end, or towards its start if ``n`` is negative.

        The places left over get ``fill``, which must fit the dtype.
        """
        return self._with_leaves(_list_shift(*self._numbers("shift"), n, fill))

    def rolling(self, window: SupportsIndex, op: str, *, ddof: float = 0) -> Self:
        """Reduces each value together with the ``window - 1`` before it, or fewer at the start.

        ``op`` is sum, mean, prod, max, min, var, std, median, count, first, last, any or all.
        """
        return self._with_leaves(_list_rolling(*self._numbers("rolling"), window, op, ddof))
