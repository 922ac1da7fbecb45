"""The backward pass of a sum or mean, with a separate step for each gradient.

Unlike raddle's own backward pass, it can skip a gradient, reuse a transposed plan, and take a
weight for each head.
"""

from __future__ import annotations

import raddle as rd
from raddle._raddle import _gradients_into, _reduce_backward
from raddle.torch._memory import beside, rows_in_bounds
from raddle.torch._transposed import Uses
from raddle.torch._weighted import reduce_into, row_dots


def _column(per_row: rd.Array, like: rd.Array) -> rd.Array:
    return per_row.reshape(per_row.shape + (1,) * (like.ndim - per_row.ndim))


def broadcast_into(out: rd.Array, per_group: rd.Array, plan: rd.Segments) -> None:
    """Stores ``segment_broadcast`` in ``out``."""
    if out.dtype.kind in "biu":
        out[...] = rd.segment_broadcast(per_group, plan)
    else:
        # This is the backward pass of a sum, which needs no temporary array. It reads only the
        # shape and dtype of the summed values, so `out` can stand in for them.
        _gradients_into(out, _reduce_backward(out, plan, "sum", None, None, None), per_group)


def kept_rows(
    plan: rd.Segments, indices: rd.Array | None, where: rd.Array
) -> tuple[rd.Array, rd.Segments, rd.Array]:
    """Returns the positions of the rows that a mask keeps, their groups, and their indices."""
    kept = rd.flatnonzero(where)
    plan = rd.Segments.from_ids(plan.ids.to_device(kept.device)[kept], len(plan))
    return kept, plan, kept if indices is None else indices[kept]


class LinearBackward:
    """Its ``plan``, ``indices`` and ``weights`` cover only the rows that the mask keeps."""

    def __init__(
        self,
        dy: rd.Array,
        values: rd.Array,
        plan: rd.Segments,
        op: str,
        indices: rd.Array | None,
        weights: rd.Array | None,
        where: rd.Array | None,
    ) -> None:
        indices, weights, where = beside(dy, indices, weights, where)
        self.kept: rd.Array | None = None
        if where is not None:
            self.kept, plan, indices = kept_rows(plan, indices, where)
            weights = None if weights is None else weights[self.kept]
        dy = dy.astype(rd.result_type(dy, rd.float32), copy=False)
        real = rd.real(dy).dtype
        weights = None if weights is None else weights.astype(real, copy=False)
        self.totals: rd.Array | None = None
        if op == "mean":
            if weights is None:
                self.totals = plan.lengths.to_device(dy.device).astype(real)
            else:
                self.totals = rd.segment_reduce(weights, plan, "sum")
            dy = dy / _column(self.totals, dy)
        self.dy, self.values, self.plan = dy, values, plan
        self.indices, self.weights = indices, weights

    def store_values_gradient(self, out: rd.Array, uses: Uses | None) -> None:
        """Fills ``out``, which has a row for each group of ``uses``, or for each row without it."""
        wide = out if out.dtype == self.dy.dtype else rd.empty_like(out, dtype=self.dy.dtype)
        if uses is None:
            broadcast_into(wide, self.dy, self.plan)
            if self.weights is not None:
                wide *= _column(self.weights, wide)
        else:
            weights = None if self.weights is None else rows_in_bounds(self.weights, uses.order)
            options = uses.groups_in(self.plan), weights, None, None
            reduce_into(wide, self.dy, uses.segments, "sum", options)
        if wide is not out:
            out[...] = wide

    def store_weights_gradient(self, out: rd.Array) -> None:
        ids = self.plan.ids.to_device(self.dy.device)
        dots = row_dots(self.values, self.indices, self.dy, ids, out.shape[1:])
        if self.totals is not None and self.weights is not None:
            # A larger weight also raises the divisor of its group's mean.
            means = rd.segment_reduce(dots * self.weights, self.plan, "sum") / self.totals
            dots = dots - rows_in_bounds(means, ids)
        if self.kept is None:
            out[...] = dots.to_device(out.device)
        else:
            out.fill(0)
            out[self.kept.to_device(out.device)] = dots.to_device(out.device)
