"""The elementwise functions, from the table of operations. ``make format`` writes their stub."""

from raddle._api.operation_table import BY_ANY_NAME
from raddle._raddle import _functions

_objects = {function.__name__: function for function in _functions()}
_by_name = {name: _objects[operation.name] for name, operation in BY_ANY_NAME.items()}
# `raddle.where` and `raddle.clip` are defined elsewhere, because they have optional operands.
_where, _ = _by_name.pop("where"), _by_name.pop("clip")

globals().update(_by_name)
__all__ = list(_by_name)
