"""The operations that the sweep times, each implemented with raddle, NumPy and often PyTorch."""

from typing import Any

import numpy as np
import raddle as rd
import torch

from benchmarks.sweep import ordering, segments
from benchmarks.sweep.cases import ARRAYS, INDICES, MASKS, REALS, SIZES, Case, NDArray
from benchmarks.sweep.primitive import SMALLER_BASE, Implementation, Primitive
from benchmarks.sweep.segments import by_rows

MASKED, INDEXED = ARRAYS | MASKS, ARRAYS | INDICES


def read(x: Any, key: Any) -> Any:
    return x[key]


def write(x: Any, key: Any, values: Any) -> None:
    x[key] = values


def fill(x: Any, mask: Any) -> None:
    x[mask] = 1


def with_mask(case: Case) -> list[NDArray]:
    return [case.array(), case.mask()]


def with_kept_values(case: Case) -> list[NDArray]:
    return [*with_mask(case), case.values(int(case.mask().sum()))]


def with_indexed_values(case: Case) -> list[NDArray]:
    indices = case.indices()
    return [case.array(), indices, case.values(len(indices))]


def alone(case: Case) -> list[NDArray]:
    return [case.array()]


def reduction(name: str, axis: int) -> Primitive:
    def call(x: Any) -> Any:
        return getattr(x, name)(axis)

    def operands(case: Case) -> list[NDArray]:
        return [case.array() if name == "sum" else case.laid_out(case.spread_values())]

    factors = REALS | {
        "dtype": [own for own in REALS["dtype"] if (name, own) != ("sum", "float16")]
    }
    return Primitive(f"`{name}({axis})`", factors, operands, call, [call], base=SMALLER_BASE)


def method(label: str, call: Implementation) -> Primitive:
    return Primitive(label, ARRAYS, alone, call, [call], [call])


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
        SIZES | MASKS,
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
    "copy": Primitive(
        "`copy`",
        ARRAYS,
        alone,
        lambda x: x.copy("C"),
        [lambda x: x.copy("C")],
        [lambda x: x.clone(memory_format=torch.contiguous_format)],
    ),
    "map": method("`x + x`", lambda x: x + x),
    "reduce": method("`sum(0)`", lambda x: x.sum(0)),
    "scan": method("`cumsum(0)`", lambda x: x.cumsum(0)),
    "row-sum": reduction("sum", -1),
    "max": reduction("max", 0),
    "row-max": reduction("max", -1),
    "argmax": reduction("argmax", 0),
    "row-argmax": reduction("argmax", -1),
    "any": reduction("any", 0),
    "row-any": reduction("any", -1),
    **segments.PRIMITIVES,
    **ordering.PRIMITIVES,
}
