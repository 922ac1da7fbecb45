"""``Segments.from_keys``: converts the columns that users hold, for the extension to group."""

from __future__ import annotations

import datetime
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from raddle._interchange import foreign, lists, strings
from raddle._interchange.arrow import capsules, libraries, loading
from raddle._interchange.arrow.nulls import ERROR, NullError
from raddle._raddle import (
    Array,
    Batch,
    Device,
    Segments,
    _default_device,
    _group_by_keys,
    _operand,
    asarray,
)
from raddle._ragged.arrow_import import from_tree
from raddle._ragged.column import Column, Composite, take_rows
from raddle._ragged.ragged import Ragged
from raddle._ragged.records import Records

_PYTHON_TIMES: dict[type, str] = {
    datetime.date: "M8[D]",
    datetime.datetime: "M8[us]",
    datetime.timedelta: "m8[us]",
}


def from_keys(given: Sequence[Any]) -> Segments:
    """Groups rows by the columns. Other libraries' columns follow the device of raddle's."""
    device = next((x.device for x in given if isinstance(x, Array | Composite)), None)
    columns, leaves = [], []
    for nth, own in enumerate(given):
        try:
            columns.append(own if isinstance(own, Array | Composite) else _convert(own, device))
            leaves += _leaves(columns[-1])
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Segments.from_keys: cannot use column {nth}: {error}") from None
    segments, distinct = _group_by_keys(leaves)
    remaining = iter(distinct)
    return segments._with_keys(tuple(_rebuild(column, remaining) for column in columns))


def copy_keys(columns: Sequence[Column]) -> Column | tuple[Column, ...]:
    """Returns the value of ``Segments.keys``."""
    copies = tuple(column.copy() for column in columns)
    return copies[0] if len(copies) == 1 else copies


def _leaves(column: Any) -> list[Array | Batch]:
    """Returns the columns of numbers and strings in ``column``, the most significant first."""
    if isinstance(column, Array):
        return [column]
    if isinstance(column, Records):
        if not column.fields:
            raise ValueError("the records have no field")
        return [leaf for name in column.fields for leaf in _leaves(column[name])]
    if not isinstance(column.values, Array):
        raise TypeError(
            f"it holds lists of {type(column.values).__name__}, but a string is a list of uint8"
        )
    return [Batch(column.values, column.segments)]


def _rebuild(model: Any, leaves: Iterator[Array | Batch]) -> Column:
    """Undoes ``_leaves``. Records keep the logical types of ``model``."""
    if isinstance(model, Records):
        fields = {name: _rebuild(model[name], leaves) for name in model.fields}
        return Records._of(fields, {name: model._logical_type(name) for name in fields}, 0)
    leaf = next(leaves)
    return leaf if isinstance(leaf, Array) else Ragged._of(leaf)


def _convert(given: Any, device: Device | None) -> Column:
    if isinstance(given, str | bytes):
        raise TypeError(f"{given!r} is one string; pass the column itself, not its name")
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(
        given, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        return _from_pandas(given, device, pandas)
    if isinstance(given, np.ndarray):
        return _from_numpy(foreign.unmasked(given), device)
    if capsules.is_column(given := libraries.from_awkward(given)):
        return _from_arrow(given, device)
    given = lists.listed(given)
    return (
        _from_items(given, device) if isinstance(given, list | tuple) else _operand(given, device)
    )


def _from_arrow(given: Any, device: Device | None) -> Column:
    try:
        return _placed(from_tree(loading.load(given, None, ERROR)), device)
    except NullError as error:
        raise ValueError(f"{error.place}; fill or drop the nulls first") from None


def _from_items(items: Sequence[Any], device: Device | None) -> Column:
    first = next((item for item in items if not strings.is_null(item)), None)
    if isinstance(first, str | bytes):
        return _placed(Ragged._of(strings.from_items(items)), device)
    if isinstance(first, np.datetime64 | np.timedelta64):
        return _from_numpy(np.array(items, first.dtype.char), device)
    if type(first) in _PYTHON_TIMES:
        return _from_numpy(_as_numpy_times(items, type(first)), device)
    numbers = _operand(items, device)
    # A mix of int64 and uint64 has become floats, in which different keys could be equal.
    integers = lists.as_integers(items) if numbers.dtype == np.float64 else None
    return numbers if integers is None else integers.to_device(numbers.device)


def _as_numpy_times(items: Sequence[Any], kind: type) -> np.ndarray[Any, Any]:
    """Converts Python's times. NumPy would cut a finer type among them to the unit of ``kind``."""
    for row, item in enumerate(items):
        if strings.is_null(item):
            raise strings.null_error(item, row)
        if type(item) is not kind:
            raise TypeError(
                f"it mixes {kind.__name__} with {type(item).__name__}, at position {row}"
            )
        if getattr(item, "tzinfo", None):
            raise TypeError(f"position {row} has a time zone; pass such times as an Arrow column")
    return np.array(items, _PYTHON_TIMES[kind])


def _from_numpy(array: np.ndarray[Any, Any], device: Device | None) -> Column:
    if array.ndim != 1:
        raise ValueError(
            f"it must be 1-d, not of shape {array.shape}; pass each column as an argument"
        )
    if array.dtype.kind in "SUT":
        return _placed(Ragged._of(strings.from_numpy(array)), device)
    if array.dtype.kind == "O":
        return _from_items(array.tolist(), device)
    if array.dtype.kind in "mM":
        if len(nulls := np.flatnonzero(np.isnat(array))):
            raise strings.null_error("NaT", nulls[0])
        array = array.view(np.dtype(np.int64).newbyteorder(array.dtype.byteorder))
    return _operand(array, device)


def _from_pandas(column: Any, device: Device | None, pandas: Any) -> Column:
    """Uses Arrow only for the columns that pandas stores that way. Otherwise NaN would become a
    null, and PyArrow would have to be installed."""
    array, dtype = getattr(column, "array", column), column.dtype
    if isinstance(dtype, pandas.CategoricalDtype):
        if len(nulls := np.flatnonzero(array.isna())):
            raise strings.null_error("NaN", nulls[0])
        categories = _convert(dtype.categories, device)
        return take_rows(categories, asarray(array.codes, np.int64, categories.device))
    if isinstance(array, pandas.arrays.ArrowExtensionArray):
        return _convert(array.__arrow_array__(), device)
    if isinstance(dtype, pandas.DatetimeTZDtype):
        return _from_numpy(array.to_numpy(dtype.base), device)
    if isinstance(dtype, np.dtype | pandas.StringDtype):
        return _from_numpy(np.asarray(array), device)
    return _operand(column, device)


def _placed(column: Column, device: Device | None) -> Column:
    return column.to_device(device or _default_device())
