"""A Thinc back end whose pooling runs on raddle: ``thinc.api.get_ops("raddle")``.

The methods take and return NumPy arrays without copying, and keep the conventions of ``NumpyOps``.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
from thinc.backends.numpy_ops import NumpyOps

import raddle as rd

NDArray = npt.NDArray[Any]


class RaddleOps(NumpyOps):  # type: ignore[misc]
    """``NumpyOps``, with pooling, ``gather_add`` and ``scatter_add`` replaced by raddle's."""

    name = "raddle"

    def reduce_sum(self, X: NDArray, lengths: NDArray) -> NDArray:
        return _pool(X, lengths, "sum")

    def reduce_mean(self, X: NDArray, lengths: NDArray) -> NDArray:
        return _pool(X, lengths, "mean")

    def reduce_max(self, X: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
        if _floats(X).shape[1] == 0:
            return _zeros(len(lengths), X).numpy(), np.zeros((len(lengths), 0), np.int32)
        rows, segments, offsets = _leading_rows(X, lengths, least=1)
        maxima = rd.segment_reduce(rows, segments, "max")
        if rd.flatnonzero(rd.not_equal(maxima, maxima)).size:
            # Thinc ignores a NaN, unless the NaN is in the first row of its sequence.
            starts = offsets[:-1]
            firsts, rows = rows[starts], rd.where(rd.equal(rows, rows), rows, -np.inf)
            rows[starts] = firsts
            maxima = rd.segment_reduce(rows, segments, "max")
        which = rd.segment_reduce(rows, segments, "argmax")
        return maxima.numpy(), which.astype(np.int32).numpy()

    def reduce_first(self, X: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
        if lengths.size == 0:
            return self.alloc2f(0, X.shape[1]), lengths
        offsets = _covering_offsets(X, lengths)
        return _shared(X)[offsets[:-1]].numpy(), offsets.astype(np.int32).numpy()

    def reduce_last(self, X: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray]:
        if lengths.size == 0:
            return self.alloc2f(0, X.shape[1]), lengths
        lasts = _covering_offsets(X, lengths)[1:] - 1
        return _shared(X)[lasts].numpy(), lasts.numpy()

    def backprop_reduce_sum(self, d_sums: NDArray, lengths: NDArray) -> NDArray:
        return rd.segment_broadcast(_gradient(d_sums, lengths), _segments(lengths, 0)).numpy()

    def backprop_reduce_mean(self, d_means: NDArray, lengths: NDArray) -> NDArray:
        segments = _segments(lengths, 0)
        scales = (1 / segments.lengths).astype(d_means.dtype)[:, None]
        return rd.segment_broadcast(_gradient(d_means, lengths) * scales, segments).numpy()

    def backprop_reduce_max(self, d_maxes: NDArray, which: NDArray, lengths: NDArray) -> NDArray:
        segments, gradient = _segments(lengths, 1), _gradient(d_maxes, lengths)
        positions = _shared(which)[: len(lengths)]
        if positions.shape != gradient.shape:
            raise ValueError(f"which has shape {which.shape}, but the gradient {gradient.shape}")
        outside = rd.nonzero((positions < 0) | (positions >= segments.lengths[:, None]))
        if outside[0].size:
            row, column = (int(axis[0]) for axis in outside)
            raise IndexError(
                f"backprop_reduce_max: which[{row}, {column}] is {which[row, column]},"
                f" but that sequence has length {lengths[row]}"
            )
        offsets = segments.offsets
        dX = _zeros(int(offsets[-1]), d_maxes)
        rd.put_along_axis(dX, positions + offsets[:-1, None], gradient, 0)
        return dX.numpy()

    def backprop_reduce_first(self, d_firsts: NDArray, starts_ends: NDArray) -> NDArray:
        if starts_ends.size == 1:
            raise ValueError("backprop_reduce_first: starts_ends must not have size 1")
        return _scattered(
            d_firsts, starts_ends[:-1], int(starts_ends[-1]) if starts_ends.size else 0
        )

    def backprop_reduce_last(self, d_lasts: NDArray, lasts: NDArray) -> NDArray:
        return _scattered(d_lasts, lasts, int(lasts[-1]) + 1 if lasts.size else 0)

    def gather_add(self, table: NDArray, indices: NDArray) -> NDArray:
        bags, per_bag = indices.shape
        segments = rd.Segments.from_offsets(rd.arange(bags + 1, device="cpu") * per_bag)
        return rd.segment_reduce(
            _floats(table), segments, "sum", indices=_shared(indices).ravel()
        ).numpy()

    def scatter_add(self, table: NDArray, indices: NDArray, values: NDArray) -> None:
        rd.add.at(table, indices, values)


def _shared(array: NDArray) -> rd.Array:
    return rd.asarray(array, device="cpu")


def _floats(matrix: NDArray) -> rd.Array:
    if matrix.ndim != 2 or matrix.dtype.type not in (np.float32, np.float64):
        raise TypeError(
            f"pooling needs a 2-d array of float32 or float64, not {matrix.ndim}-d {matrix.dtype}"
        )
    return _shared(matrix)


def _gradient(rows: NDArray, lengths: NDArray) -> rd.Array:
    """Returns one row for each sequence, and ignores extra rows, as Thinc does.

    Too few rows are an error here, whereas Thinc would read out of bounds.
    """
    if len(rows) < len(lengths):
        raise ValueError(
            f"the gradient has {len(rows)} rows, but there are {len(lengths)} sequences"
        )
    return _floats(rows)[: len(lengths)]


def _zeros(rows: int, like: NDArray) -> rd.Array:
    # Unlike `zeros`, `full` reuses pages that are already mapped. That is faster when most of the
    # array will be read.
    return rd.full((rows, like.shape[1]), 0, like.dtype, device="cpu")


def _segments(lengths: NDArray, least: int) -> rd.Segments:
    short = rd.flatnonzero(_shared(lengths) < least)
    if short.size:
        first = int(short[0])
        raise ValueError(
            f"all sequence lengths must be >= {least}, but lengths[{first}] is {lengths[first]}"
        )
    return rd.Segments.from_lengths(_shared(lengths))


def _mismatch(total_length: int, X: NDArray) -> IndexError:
    return IndexError(f"lengths must sum up to the number of rows, {len(X)}, not {total_length}")


def _leading_rows(
    X: NDArray, lengths: NDArray, least: int
) -> tuple[rd.Array, rd.Segments, rd.Array]:
    """Returns the rows that the sequences cover, their segments, and the segments' offsets.

    Thinc's sums, means and maxima ignore rows past the last sequence.
    """
    segments = _segments(lengths, least)
    offsets = segments.offsets
    total_length = int(offsets[-1])
    if total_length > len(X):
        raise _mismatch(total_length, X)
    return _floats(X)[:total_length], segments, offsets


def _covering_offsets(X: NDArray, lengths: NDArray) -> rd.Array:
    """Returns the offsets of the sequences, which must cover every row of ``X``."""
    offsets = _segments(lengths, 1).offsets
    if (total_length := int(offsets[-1])) != len(X):
        raise _mismatch(total_length, X)
    return offsets


def _pool(X: NDArray, lengths: NDArray, op: str) -> NDArray:
    if _floats(X).shape[1] == 0:
        return _zeros(len(lengths), X).numpy()
    rows, segments, _ = _leading_rows(X, lengths, least=0)
    return rd.segment_reduce(rows, segments, op, empty=0).numpy()


def _scattered(rows: NDArray, indices: NDArray, count: int) -> NDArray:
    """Returns ``count`` rows of zeros, with ``rows`` written at ``indices``."""
    dX = _zeros(count, rows)
    if count:
        dX[indices] = rows
    return dX.numpy()
