"""``from_arrow``: any Arrow data as an array, a ``Ragged`` or a ``Records``."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from raddle._interchange.arrow import loading, tree
from raddle._raddle import _default_device
from raddle._ragged.column import Column
from raddle._ragged.ragged import Ragged
from raddle._ragged.records import Records

if TYPE_CHECKING:
    from raddle._api.argument_types import DeviceLike

NullChoice: TypeAlias = Literal["error", "drop"] | float


def from_arrow(
    obj: Any,
    *,
    columns: Iterable[str] | None = None,
    nulls: NullChoice | Mapping[str, NullChoice] = "error",
    device: DeviceLike | None = None,
) -> Any:
    """Reads an array, chunked array, batch or table that has Arrow's PyCapsule interface.

    Numbers and times give an ``Array``, lists and strings a ``Ragged``, and structs and tables a
    ``Records``. On the CPU the values are shared, read-only, wherever their layout allows.

    ``columns`` names the columns to read, and a nested one is written as in ``"Jet.pt"``. ``nulls``
    is ``"error"``, ``"drop"``, a number to fill in, or a dict of those by column. With any choice
    but ``"error"``, a null list becomes an empty one.
    """
    with loading.naming("from_arrow"):
        column = from_tree(loading.load(obj, columns, nulls))
    return column.to_device(device or _default_device())


def from_tree(node: tree.Node) -> Column:
    """Returns the column of a tree without nulls, on the CPU."""
    if isinstance(node, tree.Numbers):
        return node.values
    if isinstance(node, tree.Lists):
        return Ragged(from_tree(node.items), node.segments)
    fields = {name: from_tree(field) for name, field in node.fields.items()}
    return Records._of(fields, node.types, node.length).to_device("cpu")
