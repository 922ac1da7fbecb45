"""The operations that the sweep times, each implemented with raddle, NumPy and PyTorch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import raddle as rd
import torch

from benchmarks.peers import NDArray
from benchmarks.sweep.cases import Case

Implementation = Callable[..., Any]
ARRAY = ["dtype", "size", "width", "view"]
MASKED, INDEXED = [*ARRAY, "density", "run"], [*ARRAY, "order", "index"]


@dataclass
class Primitive:
    """An operation to time. An implementation that returns `None` updates its first operand."""

    label: str
    factors: list[str]
    operands: Callable[[Case], list[NDArray]]
    ours: Implementation
    numpy: list[Implementation]
    torch: list[Implementation]


def read(x: Any, key: Any) -> Any:
    return x[key]


def write(x: Any, key: Any, values: Any) -> None:
    x[key] = values


def fill(x: Any, mask: Any) -> None:
    x[mask] = 1


def by_rows(mask: Any, x: Any) -> Any:
    return mask if x.ndim == 1 else mask[:, None]


def with_mask(case: Case) -> list[NDArray]:
    return [case.array(), case.mask()]


def with_kept_values(case: Case) -> list[NDArray]:
    return [*with_mask(case), case.values(int(case.mask().sum()))]


def with_indexed_values(case: Case) -> list[NDArray]:
    indices = case.indices()
    return [case.array(), indices, case.values(len(indices))]


def with_offsets(case: Case) -> list[NDArray]:
    """Returns the case's array, and offsets of non-empty segments that average 8 rows."""
    starts = np.flatnonzero(np.random.default_rng(3).random(case.rows - 1) < 1 / 8) + 1
    return [case.array(), np.r_[0, starts, case.rows]]


def alone(case: Case) -> list[NDArray]:
    return [case.array()]


def pooling(op: str, ufunc: Any) -> Primitive:
    return Primitive(
        f"segment {op}",
        ARRAY,
        with_offsets,
        lambda x, offsets: rd.segment_reduce(x, rd.Segments.from_offsets(offsets), op),
        [lambda x, offsets: ufunc.reduceat(x, offsets[:-1])],
        [lambda x, offsets: torch.segment_reduce(x, op, offsets=offsets, unsafe=True)],
    )


def method(label: str, call: Implementation) -> Primitive:
    return Primitive(label, ARRAY, alone, call, [call], [call])


PRIMITIVES = {
    "compress": Primitive(
        "`x[mask]`", MASKED, with_mask, read, [read, lambda x, mask: x.compress(mask, 0)], [read]
    ),
    "expand": Primitive("`x[mask] = v`", MASKED, with_kept_values, write, [write], [write]),
    "fill": Primitive(
        "`x[mask] = 1`",
        MASKED,
        with_mask,
        fill,
        [fill, lambda x, mask: np.copyto(x, 1, where=by_rows(mask, x))],
        [lambda x, mask: x.masked_fill_(by_rows(mask, x), 1)],
    ),
    "nonzero": Primitive(
        "`nonzero`",
        ["size", "density", "run"],
        lambda case: [case.mask()],
        lambda mask: mask.nonzero()[0],
        [lambda mask: mask.nonzero()[0]],
        [torch.nonzero],
    ),
    "gather": Primitive(
        "`x[i]`",
        INDEXED,
        lambda case: [case.array(), case.indices()],
        read,
        [read, lambda x, i: x.take(i, 0)],
        [read, lambda x, i: x.index_select(0, i)],
    ),
    "scatter": Primitive(
        "`x[i] = v`",
        INDEXED,
        with_indexed_values,
        write,
        [write],
        [write, lambda x, i, v: x.index_copy_(0, i, v)],
    ),
    "combine": Primitive(
        "`add.at`",
        INDEXED,
        with_indexed_values,
        rd.add.at,
        [np.add.at],
        [lambda x, i, v: x.index_add_(0, i, v)],
    ),
    "segment-sum": pooling("sum", np.add),
    "segment-max": pooling("max", np.maximum),
    "copy": Primitive(
        "`copy`",
        ARRAY,
        alone,
        lambda x: x.copy("C"),
        [lambda x: x.copy("C")],
        [lambda x: x.clone(memory_format=torch.contiguous_format)],
    ),
    "map": method("`x + x`", lambda x: x + x),
    "reduce": method("`sum(0)`", lambda x: x.sum(0)),
    "scan": method("`cumsum(0)`", lambda x: x.cumsum(0)),
}
