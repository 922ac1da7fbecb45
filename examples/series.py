"""The demo's data: series of different lengths, generated or read from a Parquet file."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import raddle as rd


@dataclass
class Series:
    """Lists of finite `float64` values on the CPU. No list is empty."""

    lists: rd.Ragged
    name: str
    label: Callable[[int], str]
    description: str


class UnusableFile(Exception):
    """The file cannot be read, or has no series in it."""


def generate(count: int = 200_000) -> Series:
    rng = np.random.default_rng(0)
    lengths = np.clip(rng.lognormal(3.4, 0.7, count).astype(int), 5, 400)
    readings = np.repeat(rng.uniform(15, 25, count), lengths) + rng.normal(0, 0.5, lengths.sum())
    faults = rng.integers(len(readings), size=len(readings) // 200)
    readings[faults] += rng.choice([-4, 4], len(faults))
    lists = rd.Ragged(rd.asarray(readings, device="cpu"), rd.Segments.from_lengths(lengths))
    return Series(lists, "Temperature", "sensor {}".format, "Generated readings of sensors.")


def read_parquet(path: Path, values: str | None, by: str | None) -> Series:
    """Reads a column of lists, or a column of numbers that is grouped by a column of keys."""
    if not path.exists():
        raise UnusableFile("there is no such file")
    try:
        table = pq.read_table(path)
    except (OSError, pa.ArrowException) as error:
        raise UnusableFile(f"this cannot be read as Parquet. {error}") from None
    values, by = choose_columns(table, values, by)

    column, rows = table[values], pa.array(np.arange(len(table)))
    if is_list(column.type):
        lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        column, rows = pc.list_flatten(column), pa.array(np.repeat(rows, lengths))
    column = column.cast(pa.float64(), safe=False)
    is_kept = pc.is_finite(column)
    if by is not None:
        is_kept = pc.and_(is_kept, pc.is_valid(table[by]).take(rows))
    if not pc.any(is_kept).as_py():
        raise refusal(table, f"{values!r} has no finite number{' with a key' * (by is not None)}")

    try:
        keys = rows if by is None else without_views(table[by]).take(rows)
        cells = pa.table({"key": keys, "value": column}).filter(is_kept)
        records = rd.from_arrow(cells, device="cpu")
        groups = rd.Segments.from_keys(records[["key"]])
    except (TypeError, ValueError, pa.ArrowNotImplementedError):
        raise refusal(table, f"{by!r} cannot be a key; choose another with --by") from None
    distinct = pa.table(groups.keys)["key"]
    description = f"Column {values!r}, " + (
        "a series in each row." if by is None else f"by {by!r}."
    )
    description += " --values and --by choose other columns."
    if left_out := len(column) - len(cells):
        description += f"\nLeft out as null, NaN, infinite or without a key: {left_out:,}."
    if by is None and (empty := len(table) - len(distinct)):
        description += f"\nRows without a usable value: {empty:,}."
    return Series(
        rd.Ragged(records.value, groups),
        values,
        lambda i: f"{'row' if by is None else by} {distinct[i]}",
        description,
    )


def choose_columns(table: pa.Table, values: str | None, by: str | None) -> tuple[str, str | None]:
    """Fills in the names that were not given. Lists need no key."""
    types = {field.name: field.type for field in table.schema}
    for name in (values, by):
        if name is not None and name not in types:
            raise refusal(table, f"there is no column {name!r}")
    if not len(table):
        raise refusal(table, "there are no rows")

    if values is None:
        usable = [name for name in types if name != by and holds_numbers(types[name])]
        # pandas stores an unnamed index as a column.
        usable = [name for name in usable if not name.startswith("__index_level_")]
        if not usable:
            raise refusal(table, "no column holds numbers, or lists of numbers")
        # Integers are often ids, and ids tend to come first.
        inexact = [name for name in usable if not pa.types.is_integer(types[name])]
        values = [*(name for name in usable if is_list(types[name])), *inexact, usable[-1]][0]
    elif not holds_numbers(types[values]):
        raise refusal(table, f"{values!r} holds neither numbers nor lists of numbers")

    if by is None and not is_list(types[values]):
        by = next((name for name in types if name != values and is_good_key(table[name])), None)
        if by is None:
            raise refusal(
                table, f"no column has names or ids that repeat; group {values!r} with --by"
            )
    return values, by


def without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """PyArrow cannot select rows of string views."""
    return column.cast(pa.large_string()) if column.type == pa.string_view() else column


def is_list(kind: pa.DataType) -> bool:
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType)
    return isinstance(kind, (*lists, pa.LargeListViewType)) and not pa.types.is_map(kind)


def holds_numbers(kind: pa.DataType) -> bool:
    item = kind.value_type if is_list(kind) else kind
    return bool(
        pa.types.is_integer(item) or pa.types.is_floating(item) or pa.types.is_decimal(item)
    )


def is_good_key(column: pa.ChunkedArray) -> bool:
    """Whether the column holds names, dates or ids, each of which has two rows on average."""
    column = without_views(column)
    kind = column.type
    is_label = kind in (pa.string(), pa.large_string(), pa.date32())
    if not (is_label or pa.types.is_integer(kind) or pa.types.is_dictionary(kind)):
        return False
    return 0 < len(column.unique().drop_null()) <= len(column) / 2


def refusal(table: pa.Table, reason: str) -> UnusableFile:
    columns = "".join(f"\n  {field.name!r}: {field.type}" for field in table.schema)
    return UnusableFile(f"{reason}. The columns are:{columns or ' none'}")
