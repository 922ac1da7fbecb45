"""Python descriptions of an Arrow type (``Field``) and an Arrow array (``Chunk``)."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from raddle._raddle import Array, _import_arrow, _read_arrow_schema, asarray

LIST, LARGE_LIST, FIXED_LIST, STRUCT, NULL, BOOL = "+l", "+L", "+w:", "+s", "n", "b"
RUN_ENCODED = "+r"
# The dtype for each of Arrow's format strings. The null type, "n", has no values, so any dtype will
# do for it.
DTYPES = {
    format: np.dtype(np.dtype(code).name)
    for format, code in zip("bcCsSiIlLefgn", "?bBhHiIqQefdd", strict=True)
}
# The names of the unsupported types, for error messages, by the prefixes of their formats.
_OTHER_TYPES = {
    ("u", "U", "vu"): "strings",
    ("z", "Z", "vz", "w:"): "binary data",
    ("d:",): "decimals",
    ("t",): "dates or times",
    ("+m",): "maps",
    ("+u",): "unions",
    (RUN_ENCODED,): "run-end encoded values",
    ("+v",): "list views",
    (STRUCT,): "structs",
}


class Field(NamedTuple):
    """An Arrow type. If the type is dictionary-encoded, ``format`` is that of its indices."""

    format: str
    name: str
    nullable: bool
    children: list[Field]
    dictionary: Field | None

    @property
    def fixed_size(self) -> int | None:
        """The length of each list if the type is a fixed-size list, or else ``None``."""
        is_fixed = self.format.startswith(FIXED_LIST)
        return int(self.format.removeprefix(FIXED_LIST)) if is_fixed else None

    @property
    def is_list(self) -> bool:
        has_format = self.format in (LIST, LARGE_LIST) or self.fixed_size is not None
        return has_format and len(self.children) == 1

    @property
    def is_dense(self) -> bool:
        """Whether an array can hold this type: numbers, or nested fixed-size lists of numbers."""
        if self.dictionary:
            return self.dictionary.is_dense
        if self.is_list and self.fixed_size is not None:
            return self.children[0].is_dense
        return self.format in DTYPES

    def describe(self) -> str:
        """The type in words, such as "lists of strings"."""
        if self.dictionary:
            return self.dictionary.describe()
        if self.is_list:
            return f"lists of {self.children[0].describe()}"
        if self.format in DTYPES:
            return "nulls" if self.format == NULL else DTYPES[self.format].name
        names = (name for starts, name in _OTHER_TYPES.items() if self.format.startswith(starts))
        return next(names, f"values of Arrow's format {self.format!r}")


class Chunk(NamedTuple):
    """An Arrow array. ``buffer`` holds its list offsets or values, from index ``offset`` on."""

    length: int
    offset: int
    validity: Array | None
    buffer: Array | None
    children: list[Chunk]
    dictionary: Chunk | None


def _as_tree(kind: Any, raw: tuple[Any, ...]) -> Any:
    *own, children, dictionaries = raw
    dictionary = _as_tree(kind, dictionaries[0]) if dictionaries else None
    return kind(*own, [_as_tree(kind, child) for child in children], dictionary)


def is_column(source: object) -> bool:
    """Whether ``source`` has Arrow's PyCapsule interface."""
    return hasattr(source, "__arrow_c_array__") or hasattr(source, "__arrow_c_stream__")


def load(source: object) -> tuple[Field, list[Chunk]]:
    """Returns the type of a column or table, and its non-empty chunks."""
    field, raw_chunks = _import_arrow(source)
    chunks = (_as_tree(Chunk, raw) for raw in raw_chunks)
    return _as_tree(Field, field), [chunk for chunk in chunks if chunk.length]


def load_schema(capsule: object) -> Field:
    field: Field = _as_tree(Field, _read_arrow_schema(capsule))
    return field


def bit_values() -> Array:
    """The value of each bit of a byte, in the order in which Arrow packs bools."""
    return asarray([1 << bit for bit in range(8)], np.uint8, "cpu")
