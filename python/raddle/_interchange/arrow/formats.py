"""What Arrow's format strings mean: how each type is stored, and its name in messages."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._interchange.logical import LogicalType

LIST, LARGE_LIST, FIXED_LIST, MAP, STRUCT, RUNS = "+l", "+L", "+w:", "+m", "+s", "+r"
NULL, BOOL, FIXED_BINARY, LARGE_BINARY, LARGE_STRING = "n", "b", "w:", "Z", "U"
LIST_VIEWS, STRING_VIEWS = ("+vl", "+vL"), ("vu", "vz")
_TEXT, _BINARY = ("u", LARGE_STRING, "vu"), ("z", LARGE_BINARY, "vz")

NUMBERS = {
    format: np.dtype(np.dtype(code).name)
    for format, code in zip("bcCsSiIlLefg", "?bBhHiIqQefd", strict=True)
}
# The dtype of the offsets of each type that has them.
OFFSETS: dict[str, np.dtype[Any]] = {
    **dict.fromkeys((LIST, MAP, "+vl", "u", "z"), np.dtype(np.int32)),
    **dict.fromkeys((LARGE_LIST, "+vL", LARGE_STRING, LARGE_BINARY), np.dtype(np.int64)),
}
# For the first three letters of the format of each time: its name, and its unit in nanoseconds.
TIMES = {
    "tdD": ("dates", 86_400 * 10**9),
    "tdm": ("dates", 10**6),
    **{
        f"t{kind}{unit}": (name, nanoseconds)
        for kind, name in (("s", "timestamps"), ("t", "times of day"), ("D", "durations"))
        for unit, nanoseconds in (("s", 10**9), ("m", 10**6), ("u", 10**3), ("n", 1))
    },
}
_UNITS = {"D": "days", "s": "s", "m": "ms", "u": "us", "n": "ns"}
_NAMES_BY_PREFIX = {
    _TEXT: "strings",
    (*_BINARY, FIXED_BINARY): "binary data",
    ("d:",): "decimals",
    ("ti",): "calendar intervals",
    (MAP,): "maps",
    ("+u",): "unions",
    (STRUCT,): "structs",
    ("_pli128", "_plu128"): "128-bit integers",
}


def decoded(logical: LogicalType) -> LogicalType:
    """The type of the values of a dictionary or of encoded runs. Any other type is unchanged."""
    if logical.dictionary:
        return decoded(logical.dictionary)
    is_runs = logical.format == RUNS and len(logical.children) == 2
    return decoded(logical.children[1]) if is_runs else logical


def dtype_of(logical: LogicalType) -> np.dtype[Any] | None:
    """The dtype that holds numbers or times. The null type has no values, so any will do for it."""
    if logical.format[:3] in TIMES:
        return NUMBERS["i" if logical.format in ("tdD", "tts", "ttm") else "l"]
    return NUMBERS.get("g" if logical.format == NULL else logical.format)


def fixed_size(logical: LogicalType) -> int | None:
    """The length of each fixed-size list or binary value, or ``None`` for any other type."""
    kind, _, size = logical.format.partition(":")
    is_fixed = f"{kind}:" in (FIXED_LIST, FIXED_BINARY) and size.isdecimal()
    return int(size) if is_fixed else None


def is_string(logical: LogicalType) -> bool:
    """Whether each value is text or binary data."""
    is_fixed = logical.format.startswith(FIXED_BINARY) and fixed_size(logical) is not None
    return is_fixed or logical.format in _TEXT + _BINARY


def is_text(logical: LogicalType) -> bool:
    return logical.format in _TEXT


def is_list(logical: LogicalType) -> bool:
    is_fixed = logical.format.startswith(FIXED_LIST) and fixed_size(logical) is not None
    has_format = is_fixed or logical.format in (LIST, LARGE_LIST, MAP, *LIST_VIEWS)
    return has_format and len(logical.children) == 1


def element(logical: LogicalType, fixed_only: bool = False) -> LogicalType:
    """The type below all the levels of lists, or below all those of a fixed size."""
    logical = decoded(logical)
    is_level = is_list(logical) and not (fixed_only and fixed_size(logical) is None)
    return element(logical.children[0], fixed_only) if is_level else logical


def unit_of_time(logical: LogicalType) -> str | None:
    """What the integers below any lists count, such as "timestamps in ms", if they are times."""
    format, _, zone = element(logical).format.partition(":")
    if format not in TIMES:
        return None
    # Timestamps of all time zones count from the same instant, but those without one do not.
    return f"{TIMES[format][0]} in {_UNITS[format[2]]}" + " with a time zone" * bool(zone)


def is_number(logical: LogicalType) -> bool:
    return logical.format in NUMBERS or logical.format == NULL


def describe(logical: LogicalType) -> str:
    """The type in words, such as "lists of strings"."""
    logical = decoded(logical)
    format = logical.format
    if is_list(logical) and format != MAP:
        return f"lists of {describe(logical.children[0])}"
    if is_number(logical):
        return "nulls" if format == NULL else NUMBERS[format].name
    if format[:3] in TIMES:
        return TIMES[format[:3]][0]
    names = (name for prefixes, name in _NAMES_BY_PREFIX.items() if format.startswith(prefixes))
    return next(names, f"values of Arrow's format {format!r}")
