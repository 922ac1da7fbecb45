"""The elementwise functions, from the native table. ``make format`` writes their stub."""

from raddle._raddle import _functions

# NumPy's spellings, for the standard's.
_ALIASES = {
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "conjugate": "conj",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "true_divide": "divide",
}

_by_name = {function.__name__: function for function in _functions()}
# The public forms of these two may leave operands out.
_where, _ = _by_name.pop("where"), _by_name.pop("clip")
_by_name |= {alias: _by_name[name] for alias, name in _ALIASES.items()}

globals().update(_by_name)
__all__ = list(_by_name)
