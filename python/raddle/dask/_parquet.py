"""Reads Parquet files as ``Partitions`` of ``Records``. PyArrow decodes the row groups."""

from __future__ import annotations

import glob
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import dask

import raddle as rd
from raddle.dask._partitions import Partitions

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike

Path = str | os.PathLike[str]


def read_parquet(
    source: Path | Sequence[Path],
    *,
    columns: Sequence[str] | None = None,
    nulls: Any = "error",
    device: DeviceLike | None = None,
    filesystem: Any = None,
) -> Partitions:
    """Returns a piece for each row group. Only the files' footers are read now.

    ``source`` is a file, a folder, a glob pattern or a list of files. ``columns``, ``nulls`` and
    ``device`` are as for ``from_arrow``. ``filesystem`` is one of PyArrow's or fsspec's.
    """
    import pyarrow.dataset

    paths = source if filesystem else _local_paths(source)
    dataset = pyarrow.dataset.dataset(
        paths, format="parquet", filesystem=filesystem, partitioning="hive"
    )
    files, schema = list(dataset.get_fragments()), dataset.schema
    if not files:
        raise FileNotFoundError(f"read_parquet: there is no file in {source!r}")
    names = _enclosing_columns(columns, schema.names)
    if columns is None:
        _check_no_other_columns(files, schema.names)
    schema = _widened(schema, files, names)
    # A file without rows has no row group, but still gives the columns and their types.
    groups = [group for file in files for group in file.split_by_row_group()] or files[:1]
    read = dask.delayed(_read_row_group, name="read_parquet", pure=False)
    options = {"columns": columns, "nulls": nulls, "device": device and str(device)}
    return Partitions(read(group, schema, names, options) for group in groups)


def _local_paths(source: Path | Sequence[Path]) -> str | list[str]:
    """Expands a pattern. Paths become absolute, since a worker may run in another directory."""
    if not isinstance(source, str | os.PathLike):
        return [os.path.abspath(path) for path in source]
    if "://" in (path := os.fspath(source)):
        return path
    if os.path.exists(path):
        return os.path.abspath(path)
    return sorted(map(os.path.abspath, glob.glob(path, recursive=True)))


def _enclosing_columns(columns: Sequence[str] | None, available: list[str]) -> list[str]:
    """Returns the columns to decode. For a nested name such as "Jet.pt", that is all of "Jet"."""
    if isinstance(columns, str):
        raise TypeError(f"read_parquet: columns must be a list of names, such as [{columns!r}]")
    needed = []
    for name in available if columns is None else columns:
        if not (found := [own for own in available if f"{name}.".startswith(f"{own}.")]):
            raise KeyError(f"read_parquet: there is no column {name!r} among {available}")
        needed += found
    return list(dict.fromkeys(needed))


def _check_no_other_columns(files: list[Any], names: list[str]) -> None:
    """PyArrow takes the columns from the first file, and would drop any others in silence."""
    for file in files:
        if others := [name for name in file.physical_schema.names if name not in names]:
            raise ValueError(
                f"read_parquet: {file.path} has the column {others[0]!r}, but {files[0].path} does"
                " not; choose the common ones with columns="
            )


def _widened(schema: Any, files: list[Any], names: list[str]) -> Any:
    """Gives each of the columns ``names`` a type that holds the values of every file.

    PyArrow would cast to the first file's type, which rounds floats and drops fields of structs.
    """
    import pyarrow

    for file in files:
        fields = pyarrow.schema(field for field in file.physical_schema if field.name in names)
        try:
            schema = pyarrow.unify_schemas([schema, fields], promote_options="permissive")
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"read_parquet: the types of {file.path} conflict with earlier files: {error}"
            ) from None
    return schema


def _read_row_group(group: Any, schema: Any, names: list[str], options: dict[str, Any]) -> Any:
    import pyarrow

    try:
        table = group.to_table(schema=schema, columns=names, use_threads=False)
        # Dask cannot spill the decoder's freed buffers, but counts them against a worker's limit.
        pyarrow.default_memory_pool().release_unused()
        return rd.from_arrow(table, **options)
    except (TypeError, ValueError) as error:
        numbers = ", ".join(str(own.id) for own in group.row_groups)
        error.add_note(f"in row group {numbers} of {group.path}")
        raise
