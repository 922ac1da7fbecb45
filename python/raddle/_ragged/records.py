"""``Records``, named columns of one length, and ``Record``, one of their rows."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, SupportsIndex, final, overload

from raddle._api.creation import arange, empty
from raddle._interchange import logical
from raddle._interchange.arrow import formats
from raddle._interchange.logical import LogicalType
from raddle._raddle import Array, Device, _operand, flatnonzero
from raddle._ragged import arrow_trees
from raddle._ragged.column import FIELD_ADVICE, Column, Composite, Rows, concat_rows, is_same_column
from raddle._ragged.lazy import LazyColumn

if TYPE_CHECKING:
    from raddle._api.argument_types import ArrayLike, DeviceLike


@final
class Records(Composite):
    """Named columns of one length. Each is an array, a ``Ragged`` or another ``Records``.

    ``x.pt`` and ``x["pt"]`` give a column, whose memory is shared. An index, a slice or a mask
    selects rows of every column, but a column is copied only when it is first read.
    """

    __slots__ = ("_columns", "_device", "_length", "_types")
    _columns: dict[str, LazyColumn]
    _device: Device
    _length: int
    _types: dict[str, LogicalType]

    __array_ufunc__: ClassVar[None] = None
    __hash__: ClassVar[None] = None  # type: ignore[assignment]

    def __init__(self, columns: Mapping[str, ArrayLike | Composite]) -> None:
        if not hasattr(columns, "items"):
            raise TypeError(
                f"Records: the argument must be a dict of columns, not {type(columns).__name__};"
                " use from_arrow for a table"
            )
        self._columns, self._types = {}, {}
        given = dict(columns.items())
        devices = (x.device for x in given.values() if isinstance(x, Array | Composite))
        self._device = next(devices, None) or empty(0).device
        self._add(given, None)

    def _add(self, columns: Mapping[str, Any], length: int | None) -> None:
        for name, given in columns.items():
            column, logical_type = _as_column(name, given, self._device)
            length = len(column) if length is None else length
            if len(column) != length:
                raise ValueError(
                    f"Records: the field {name!r} has {len(column)} rows, but the others have"
                    f" {length}"
                )
            self._columns[name] = LazyColumn(column)
            self._types.pop(name, None)
            if logical_type:
                self._types[name] = logical_type
        self._length = length or 0

    @classmethod
    def _of(
        cls,
        columns: Mapping[str, Column],
        types: Mapping[str, LogicalType | None],
        length: int,
    ) -> Records:
        """Makes records whose columns have logical types. There may be no column."""
        records = cls(columns)
        records._types = {name: own for name in columns if (own := types.get(name))}
        records._length = records._length if columns else length
        return records

    def _logical_type(self, name: str) -> LogicalType | None:
        return self._types.get(name)

    def _with_columns(self, columns: dict[str, LazyColumn], length: int) -> Records:
        records = Records.__new__(Records)
        records._columns, records._length, records._device = columns, length, self._device
        records._types = {name: own for name, own in self._types.items() if name in columns}
        return records

    @property
    def fields(self) -> list[str]:
        """The names of the columns, in order."""
        return list(self._columns)

    @property
    def device(self) -> Device:
        """The device that holds the columns."""
        return self._device

    def with_fields(self, /, **columns: ArrayLike | Composite) -> Records:
        """New records that also have these columns. Each replaces any column of the same name."""
        records = self._with_columns(dict(self._columns), self._length)
        records._add(columns, self._length if self._columns or self._length else None)
        return records

    def to_device(self, device: DeviceLike) -> Records:
        """The same records on ``device``. A column is moved when it is first read."""
        target = empty(0, device=device).device
        if target == self._device:
            return self
        move = operator.methodcaller("to_device", target)
        moved = {name: LazyColumn.deferred(move, [own]) for name, own in self._columns.items()}
        records = self._with_columns(moved, self._length)
        records._device = target
        return records

    def copy(self) -> Records:
        """A copy of every column in new memory."""
        copies = {name: LazyColumn(own.read().copy()) for name, own in self._columns.items()}
        return self._with_columns(copies, self._length)

    def tolist(self) -> list[dict[str, Any]]:
        """A dict of Python numbers, lists and dicts for each row."""
        rows: list[dict[str, Any]] = [{} for _ in range(self._length)]
        for name, column in self._columns.items():
            for row, value in zip(rows, column.read().tolist(), strict=True):
                row[name] = value
        return rows

    def _take(self, rows: Rows) -> Records:
        composed: dict[int, tuple[Rows, Rows]] = {}
        length = rows.stop - rows.start if isinstance(rows, slice) else len(rows)
        taken = {name: own.take(rows, composed) for name, own in self._columns.items()}
        return self._with_columns(taken, length)

    def _concat(self, others: Sequence[Records]) -> Records:
        parts = [self, *others]
        for other in others:
            self._check_joinable(other)
        types = {name: own for name in self._columns if (own := _joined_type(name, parts))}
        joined = {
            name: LazyColumn.deferred(_join, [part._columns[name] for part in parts])
            for name in self._columns
        }
        records = self._with_columns(joined, sum(map(len, parts)))
        records._types = types
        return records

    def _check_joinable(self, other: Records) -> None:
        if other._device != self._device:
            raise ValueError(f"concat: the records are on {self._device} and {other._device}")
        if odd := sorted(self._columns.keys() ^ other._columns.keys()):
            raise ValueError(
                f"concat: only some of the records have the field {odd[0]!r};"
                " choose the same fields of each, as in x[['a', 'b']]"
            )

    def _lazy(self, name: str, error: type[Exception] = KeyError) -> LazyColumn:
        if name not in self._columns:
            raise error(f"Records: there is no field {name!r}; the fields are {self.fields}")
        return self._columns[name]

    def _rows(self, key: Any) -> Rows:
        """Checks a slice, a mask or a vector of indices."""
        if isinstance(key, slice):
            chosen = range(self._length)[key]
            if chosen.step == 1:
                return slice(chosen.start, chosen.start + len(chosen))
            return arange(chosen.start, chosen.stop, chosen.step, device=self._device)
        if key is None or isinstance(key, tuple | Composite):
            raise IndexError(
                "Records: a key is a field, a list of fields, an integer, a slice, a mask or a"
                f" vector of indices, not {type(key).__name__}"
            )
        if isinstance(key, list) and not key:
            return slice(0, 0)
        index = _operand(key, self._device)
        if index.ndim != 1:
            raise IndexError(f"Records: a mask or indices must be 1-d, not of shape {index.shape}")
        if index.dtype == bool and len(index) == self._length:
            return flatnonzero(index).to_device(self._device)
        # Rows of no elements check the key as any array does. The copy cannot change afterwards.
        empty((self._length, 0), device=self._device)[index := index.copy()]
        return index.to_device(self._device).astype("int64", copy=False) % max(self._length, 1)

    def __len__(self) -> int:
        return self._length

    @overload
    def __getitem__(self, key: str) -> Any: ...
    @overload
    def __getitem__(self, key: int) -> Record: ...
    @overload
    def __getitem__(self, key: slice | list[str] | ArrayLike) -> Records: ...
    def __getitem__(self, key: Any) -> Any:
        """A name gives a column, and a list of names chooses columns. An integer gives one
        ``Record``, and a slice, a mask or indices select rows."""
        if isinstance(key, str):
            return self._lazy(key).read()
        if isinstance(key, list) and key and all(isinstance(name, str) for name in key):
            return self._with_columns({name: self._lazy(name) for name in key}, self._length)
        if isinstance(key, SupportsIndex) and not getattr(key, "ndim", 0) and type(key) is not bool:
            nth = operator.index(key)
            if not -self._length <= nth < self._length:
                raise IndexError(
                    f"Records: index {nth} is out of bounds for axis 0 with size {self._length}"
                )
            return Record(self, nth % self._length)
        return self._take(self._rows(key))

    def __getattr__(self, name: str) -> Any:
        # Python and other libraries probe for such names, also before the slots are filled.
        if name.startswith("_"):
            raise AttributeError(f"Records has no attribute {name!r}")
        return self._lazy(name, AttributeError).read()

    def __setitem__(self, key: Any, value: Any) -> None:
        is_field = isinstance(key, str) and key in self._columns
        if not (is_field and is_same_column(self[key], value)):
            raise TypeError(f"Records: {FIELD_ADVICE}")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self._columns)]

    def __iter__(self) -> Iterator[Record]:
        return (Record(self, nth) for nth in range(self._length))

    def __contains__(self, item: object) -> NoReturn:
        raise TypeError("Records: `in` is ambiguous; use `name in x.fields`")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("Records: compare one field at a time, or the results of tolist()")

    def __array__(self, *args: Any, **options: Any) -> NoReturn:
        raise TypeError(f"a Records is not an array; choose one of its fields {self.fields}")

    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        """An Arrow struct array, in which each column has its logical type or the requested one."""
        return arrow_trees.export(self, requested_schema)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        """The same as a table of one chunk."""
        return arrow_trees.export_stream(self, requested_schema)

    def __copy__(self) -> Records:
        return self.copy()

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + sum(self[name].__sizeof__() for name in self._columns)

    def __repr__(self) -> str:
        device = "" if self._device == "cpu" else f", device='{self._device}'"
        return f"Records(len={self._length}, fields={self.fields}{device})"


@final
class Record:
    """One row of a ``Records``. ``x.pt`` and ``x["pt"]`` give that row of a column."""

    __slots__ = ("_nth", "_records")

    def __init__(self, records: Records, nth: int) -> None:
        self._records, self._nth = records, nth

    @property
    def fields(self) -> list[str]:
        """The names of the fields, in order."""
        return self._records.fields

    def tolist(self) -> dict[str, Any]:
        """The fields as a dict of Python numbers, lists and dicts."""
        return self._records[self._nth : self._nth + 1].tolist()[0]

    def __getitem__(self, name: str) -> Any:
        if not isinstance(name, str):
            raise TypeError(f"Record: the key must be the name of a field, not {name!r}")
        return self._records[name][self._nth]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"Record has no attribute {name!r}")
        return self._records._lazy(name, AttributeError).read()[self._nth]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *filter(str.isidentifier, self.fields)]

    def __reduce__(self) -> tuple[Any, ...]:
        return operator.getitem, (self._records[self._nth : self._nth + 1], 0)

    def __repr__(self) -> str:
        return f"Record({self.tolist()})"


def _joined_type(name: str, parts: Sequence[Records]) -> LogicalType | None:
    """Returns the first logical type that the field has. All its times must count in one way."""
    types = [part._types[name] for part in parts if name in part._types]
    units = [*dict.fromkeys(formats.unit_of_time(own) or "other values" for own in types)]
    if len(units) > 1:
        raise TypeError(
            f"concat: the field {name!r} holds both {units[0]} and {units[1]};"
            " convert them to one type first"
        )
    return types[0] if types else None


def _join(*columns: Column) -> Column:
    joined: Column = concat_rows(columns)
    return joined


def _as_column(name: object, given: Any, device: Device) -> tuple[Column, LogicalType | None]:
    if not isinstance(name, str):
        raise TypeError(f"Records: the name of a field must be a string, not {name!r}")
    logical_type = None
    if isinstance(given, Mapping):
        parts = {key: _as_column(key, x, device) for key, x in given.items()}
        columns = {key: column for key, (column, _) in parts.items()}
        given = Records._of(columns, {key: own for key, (_, own) in parts.items()}, 0)
    elif not isinstance(given, Array | Composite):
        try:
            given, logical_type = logical.from_numpy(given)
            given = _operand(given, device).to_device(device)
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            hint = "; make lists with Ragged.from_list" if isinstance(given, list) else ""
            raise kind(f"Records: cannot use the field {name!r}: {error}{hint}") from None
    if isinstance(given, Array) and not given.ndim:
        raise ValueError(f"Records: the field {name!r} is one number, but needs one for each row")
    if given.device != device:
        raise ValueError(
            f"Records: the field {name!r} is on {given.device}, but the others are on {device};"
            " move it with to_device"
        )
    return given, logical_type
