"""Names nested columns, as in ``"Jet.pt"``, and narrows a type to the columns that a user chose."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from raddle._interchange.arrow import formats
from raddle._interchange.logical import LogicalType

# The names of the fields that lead to a column. Levels of lists have no name.
Path: TypeAlias = tuple[str, ...]


def dotted(path: Path) -> str:
    """The path as a user writes it, in quotes."""
    return repr(".".join(path))


def column_name(path: Path) -> str:
    return f"column {dotted(path)}" if path else "the column"


def _columns(logical: LogicalType, path: Path = ()) -> Iterator[Path]:
    """Yields the path of every column within a type."""
    element = formats.element(logical)
    for field in element.children if element.format == formats.STRUCT else ():
        yield (*path, field.name)
        yield from _columns(field, (*path, field.name))


def resolve(root: LogicalType, names: Iterable[object], argument: str) -> list[Path]:
    """Finds the columns that a user named. A field whose own name has a dot takes precedence."""
    known = {".".join(path): path for path in sorted(_columns(root), key=len, reverse=True)}
    found = []
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{argument} takes names of columns, not {name!r}")
        if name not in known:
            parent = known.get(name.rpartition(".")[0], ())
            fields = [path[-1] for path in _columns(root) if path[:-1] == parent]
            owner = column_name(parent) if parent else "the data"
            raise ValueError(f"{argument} names {name!r}, but {owner} has the fields {fields}")
        found.append(known[name])
    return found


def narrowed(logical: LogicalType, paths: Iterable[Path]) -> LogicalType:
    """Returns the type with only the columns at ``paths``, in their order."""
    paths = list(paths)
    if () in paths:
        return logical
    # The metadata may name an extension type, which would need the fields that are left out.
    logical = logical._replace(metadata=())
    if logical.dictionary:
        return logical._replace(dictionary=narrowed(logical.dictionary, paths))
    if logical.format == formats.STRUCT:
        below: dict[str, list[Path]] = {}
        for path in paths:
            below.setdefault(path[0], []).append(path[1:])
        order = {name: nth for nth, name in enumerate(below)}
        kept = [narrowed(own, below[own.name]) for own in logical.children if own.name in below]
        return logical._replace(children=tuple(sorted(kept, key=lambda own: order[own.name])))
    if not logical.children:
        return logical
    *ends, inner = logical.children
    format = formats.LIST if logical.format == formats.MAP else logical.format
    return logical._replace(format=format, children=(*ends, narrowed(inner, paths)))


def check_supported(logical: LogicalType, path: Path = ()) -> None:
    """Raises ``TypeError`` for the first column that raddle cannot hold."""
    element = formats.element(logical)
    if element.format == formats.STRUCT:
        seen = set()
        for field in element.children:
            if field.name in seen:
                raise TypeError(
                    f"two columns have the name {dotted((*path, field.name))};"
                    " rename one, or leave them out with columns="
                )
            seen.add(field.name)
            check_supported(field, (*path, field.name))
    elif formats.dtype_of(element) is None and not formats.is_string(element):
        raise unsupported(path, formats.describe(logical))


def unsupported(path: Path, description: str) -> TypeError:
    advice = "leave it out with columns=, or cast it first" if path else "cast it first"
    return TypeError(
        f"{column_name(path)} holds {description}, which raddle cannot represent; {advice}"
    )
