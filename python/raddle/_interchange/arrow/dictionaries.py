"""Encodes a column of numbers or strings as indices into its distinct values."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from raddle._api.creation import arange
from raddle._interchange.arrow import tree
from raddle._interchange.arrow.tree import Lists, Node, Numbers
from raddle._raddle import (
    Array,
    Batch,
    Segments,
    _group_by_keys,
    argsort,
    asarray,
    concat,
    segment_reduce,
)


def encode(node: Any, categories: Sequence[Any]) -> tuple[Array, Node]:
    """Returns the indices and the dictionary of a vector or of strings.

    The dictionary is in ascending order. If there are ``categories``, it starts with those instead.
    """
    key: Array | Batch
    if isinstance(node, Numbers):
        values = concat([asarray(categories, node.values.dtype, "cpu"), node.values])
        # Floats are compared by their bits, so that -0 stays apart from 0.
        key = values.view(f"i{values.itemsize}") if values.dtype.kind == "f" else values
        column: Node = Numbers(values)
    else:
        text, segments = node.items.values, node.segments
        if categories:
            text = concat([asarray(b"".join(categories), np.uint8, "cpu"), text])
            lengths = asarray([len(category) for category in categories], np.int64, "cpu")
            segments = Segments.from_lengths(concat([lengths, segments.lengths.to_device("cpu")]))
        key = Batch(text, segments)
        column = Lists(key.segments, Numbers(text), is_string=True)
    groups, _ = _group_by_keys([key])
    indices = groups.ids[len(categories) :]
    first_rows = segment_reduce(arange(column.length, device="cpu"), groups, "min")
    if categories:
        order = argsort(first_rows)
        indices, first_rows = argsort(order)[indices], first_rows[order]
    return indices, tree.take(column, first_rows)
