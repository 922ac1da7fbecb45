"""Prepares the tables of libraries whose own export to Arrow would fail, or would mislead."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from itertools import accumulate
from typing import Any

from raddle._interchange.arrow.paths import unsupported


def prepared(source: Any, names: list[Any] | None) -> Any:
    """Returns what to export in place of ``source``, if the columns ``names`` are to be read.

    One column that Arrow lacks fails a library's whole export, so it has to be removed beforehand.
    """
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(source, pandas.DataFrame):
        # pandas would export its row numbers as a column, once the rows have been filtered.
        if source.index.name is None and source.index.dtype.kind == "i":
            source = source.reset_index(drop=True)
        needed = _needed([*source.columns, *source.index.names], names)
        return source.loc[:, needed[: len(source.columns)]]
    if polars and isinstance(source, polars.DataFrame | polars.Series):
        is_table = isinstance(source, polars.DataFrame)
        dtypes = source.schema if is_table else {"": source.dtype}
        for (name, dtype), is_needed in zip(dtypes.items(), _needed(dtypes, names), strict=True):
            # Polars would export the addresses of the objects, as binary data.
            if is_needed and dtype == polars.Object:
                raise unsupported((name,) if is_table else (), "Python objects")
    if _is_awkward(source) and names and source.fields:
        needed = _needed(source.fields, names)
        source = source[[name for name, own in zip(source.fields, needed, strict=True) if own]]
    return from_awkward(source)


def _needed(columns: Iterable[object], names: list[Any] | None) -> list[bool]:
    """Whether each top-level column holds one of ``names``.

    If a name is unknown, all are needed, so that the error for it can list them.
    """
    labels = [str(column) for column in columns]
    owners = [set(accumulate(str(name).split("."), "{}.{}".format)) for name in names or ()]
    known = set(labels)
    if names is None or not all(own & known for own in owners):
        return [True] * len(labels)
    wanted = set().union(*owners)
    return [label in wanted for label in labels]


def _is_awkward(source: object) -> bool:
    awkward = sys.modules.get("awkward")
    return awkward is not None and isinstance(source, awkward.Array)


def from_awkward(source: Any) -> Any:
    """Converts an Awkward array to a PyArrow array, and returns any other object unchanged."""
    return _awkward_to_arrow(source, ()) if _is_awkward(source) else source


def _awkward_to_arrow(array: Any, path: tuple[str, ...]) -> Any:
    try:
        return sys.modules["awkward"].to_arrow(array, extensionarray=False)
    except NotImplementedError:
        # The error names neither the field nor its type, such as complex numbers.
        for name in array.fields:
            _awkward_to_arrow(array[name], (*path, name))
        raise unsupported(path, f"Awkward's {array.type.content}") from None
