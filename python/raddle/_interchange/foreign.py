"""Reads objects that NumPy would misread, such as masked arrays and nullable columns."""

from __future__ import annotations

import contextlib
import sys
from collections import deque
from decimal import Decimal
from numbers import Integral, Number
from typing import Any

import numpy as np

from raddle._interchange.arrow import capsules, formats, libraries, loading
from raddle._interchange.arrow.tree import Numbers
from raddle._interchange.lists import map_items, without_arrays
from raddle._raddle import Array, Batch, asarray, stack

DType = np.dtype[Any] | None


def unwrap(source: Any, dtype: DType, must_share: bool, nan_for_null: bool) -> Any:
    """Returns ``source`` as a raddle array, or as an object that NumPy reads without loss.

    A missing value is an error, except that with ``nan_for_null`` a null among floats becomes NaN
    if the result is not cast to integers. With ``must_share``, needing a copy is an error too.
    """
    if isinstance(source, deque):
        source = list(source)
    if isinstance(source, list | tuple):
        items = map_items(lambda item: unwrap(item, dtype, must_share, nan_for_null), source)
        return without_arrays(items)
    if isinstance(source, Array):
        return source
    # This recognizes a `Ragged`, whose module imports this package and so cannot be imported here.
    if isinstance(getattr(source, "_batch", None), Batch):
        raise TypeError(
            "a Ragged is not a dense array; use its own methods, its .values or to_padded()"
        )
    # A `Records` is an Arrow table too, but NumPy's conversion gives the error that suits it.
    if hasattr(type(source), "_logical_type"):
        return source
    if isinstance(source, np.ndarray):
        return unmasked(source)
    if (torch := sys.modules.get("torch")) and isinstance(source, torch.Tensor):
        return _with_memory(source)
    masked = sys.modules.get("numpy.ma")
    if masked and isinstance(getattr(source, "_meta", None), masked.MaskedArray):
        # Dask's own conversion drops the mask of its chunks.
        return unmasked(source.compute())
    if (awkward := sys.modules.get("awkward")) and isinstance(source, awkward.Array):
        # If this fails, the Arrow path below raises an error that names the null or ragged list.
        with contextlib.suppress(ValueError):
            return awkward.to_numpy(source, allow_missing=False)
    nan_for_null = nan_for_null and (dtype is None or dtype.kind not in "biu")
    pandas = sys.modules.get("pandas")
    if pandas and isinstance(source, pandas.DataFrame):
        array = _pandas_table(source, dtype, nan_for_null)
    elif pandas and isinstance(
        source, pandas.Series | pandas.Index | pandas.api.extensions.ExtensionArray
    ):
        array = _pandas_column(source, dtype, nan_for_null)
    elif capsules.is_column(column := libraries.from_awkward(source)):
        array = _arrow_array(column, dtype, nan_for_null)
    else:
        return source
    if array is None:
        return source
    # Borrowed Arrow memory is read-only, so a writeable array is a copy.
    if must_share and isinstance(array, Array) and array.flags.writeable and array.size:
        raise ValueError(f"copy=False, but this {type(source).__name__} needs a copy")
    return array


def unmasked(array: np.ndarray[Any, Any]) -> Any:
    """Returns ``array``, or raises ``ValueError`` for a masked array that hides an element."""
    masked = sys.modules.get("numpy.ma")
    if masked and masked.is_masked(array):
        raise ValueError(
            f"the mask of this masked array hides {masked.count_masked(array)} of its {array.size}"
            " elements, but raddle has no missing values; use .filled() or .compressed()"
        )
    return array


def check_reducible(source: Any) -> None:
    """Refuses a pandas object with NaN. NumPy would call its own method, which skips those."""
    pandas = sys.modules.get("pandas")
    is_pandas = pandas and isinstance(source, pandas.Series | pandas.DataFrame)
    if is_pandas and source.isna().any(axis=None):
        # A nullable column has a more exact error, with the position.
        unwrap(source, None, must_share=False, nan_for_null=False)
        raise ValueError(
            f"this {type(source).__name__} has a null or NaN, which pandas would skip and raddle"
            " would not; call its own method, or pass it through dropna() or asarray"
        )


def _with_memory(tensor: Any) -> Any:
    """Refuses a tensor with functional or freed storage, whose data pointer is invalid."""
    if tensor.numel() and tensor.data_ptr() == tensor.storage_offset() * tensor.element_size():
        raise BufferError(f"the tensor of shape {tuple(tensor.shape)} has no memory of its own")
    return tensor


def _pandas_column(column: Any, dtype: DType, nan_for_null: bool) -> Any:
    """Checks a column for nulls. Returns its numbers, or ``None`` if NumPy reads them correctly.

    Only Arrow-backed columns go through Arrow's interface, which in pandas needs PyArrow.
    """
    if isinstance(column.dtype, sys.modules["pandas"].ArrowDtype):
        chunks = getattr(column, "array", column).__arrow_array__()
        return _arrow_array(chunks, dtype, nan_for_null)
    # A column with a NumPy dtype stores a null as NaN, which only a cast to integers would lose.
    has_numpy_dtype = isinstance(column.dtype, np.dtype)
    if has_numpy_dtype and (dtype is None or dtype.kind not in "biu"):
        return None
    element = getattr(column.dtype, "categories", column).dtype
    nulls = np.flatnonzero(column.isna())
    if len(nulls) and not (nan_for_null and element.kind == "f"):
        name = getattr(column, "name", None)
        raise loading.null_error(f"position {nulls[0]}" + f" of column {name!r}" * bool(name))
    if len(nulls) and hasattr(element, "numpy_dtype"):
        return column.to_numpy(element.numpy_dtype, na_value=np.nan)
    return None


def _pandas_table(table: Any, dtype: DType, nan_for_null: bool) -> Array | None:
    columns = [column for _, column in table.items()]
    arrays = [_pandas_column(column, dtype, nan_for_null) for column in columns]
    if len(set(table.dtypes)) <= 1 and all(isinstance(own, np.dtype) for own in table.dtypes):
        return None
    parts = (own if array is None else array for own, array in zip(columns, arrays, strict=True))
    return stack([asarray(part, dtype, "cpu") for part in parts], axis=1)


def _arrow_array(source: Any, dtype: DType, nan_for_null: bool) -> Array | None:
    """Returns the numbers of an Arrow column or table, or ``None`` to let NumPy convert them.

    NumPy converts types such as dates, if ``dtype`` is given.
    """
    opened = capsules.Source(source)
    is_table = opened.type.format == formats.STRUCT and bool(opened.type.children)
    columns = opened.type.children if is_table else (opened.type,)
    others = [
        own for own in columns if not formats.is_number(formats.element(own, fixed_only=True))
    ]
    for column in others:
        if dtype is None or formats.decoded(column).children or not hasattr(source, "__array__"):
            name = f"column {column.name!r}" if column.name else "the column"
            advice = "; from_arrow reads lists" if formats.is_list(column) else ""
            raise TypeError(f"{name} holds {formats.describe(column)}, not numbers{advice}")
    arrays = []
    for column, node in zip(columns, loading.read_columns(opened), strict=True):
        if isinstance(node, Numbers) and column not in others:
            arrays.append(loading.dense(node, column.name, nan_for_null))
        else:
            loading.check_no_nulls(node, column.name)
    if others:
        return None
    return stack([asarray(array, dtype) for array in arrays], axis=1) if is_table else arrays[0]


def why_not_numeric(source: Any) -> str | None:
    """Returns why ``source`` is not an array of numbers, or ``None`` if its dtype is the reason."""
    array = np.asarray(without_arrays(source) if isinstance(source, list | tuple) else source)
    if array.dtype.kind in "SUT":
        return "it holds strings"
    if array.dtype.kind != "O":
        return None
    for position, item in enumerate(array.flat):
        kind = type(item)
        if item is None or kind.__name__ in ("NAType", "NaTType"):
            location = f" at position {position}" if array.ndim else ""
            return f"it holds a null ({item}){location}"
        if isinstance(item, str | bytes):
            return "it holds strings"
        if isinstance(item, Decimal):
            return "it holds decimals; pass a dtype to asarray, which rounds them"
        if isinstance(item, Integral) and not -(2**63) <= int(item) < 2**64:
            return f"it holds the integer {item}, which needs more than 64 bits"
        if kind.__module__.startswith(("scipy.sparse", "sparse")):
            return f"it is sparse ({kind.__name__}), and raddle's arrays are dense; use .toarray()"
        if not isinstance(item, Number):
            return f"it holds an object of type {kind.__name__}"
    return "it holds numbers as Python objects; pass a dtype to asarray"
