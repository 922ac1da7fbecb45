"""Casts values to the Arrow type that they are exported as, without changing what they mean."""

from __future__ import annotations

from typing import Any

import numpy as np

from raddle._interchange.arrow.formats import TIMES
from raddle._interchange.logical import LogicalType
from raddle._raddle import Array

_INT64_MAX = 2**63 - 1


class Misfit(ValueError):
    """A type has the right structure for a column, but cannot hold one of its values."""


def cast(vector: Array, dtype: np.dtype[Any], what: str = "value") -> Array:
    """Casts as Arrow does: a float may be rounded, but any other change of value is an error."""
    if vector.dtype == dtype:
        return vector
    if vector.dtype.kind == "c":
        raise TypeError(f"{vector.dtype} values cannot be stored as the requested {dtype}")
    result = vector.astype(dtype)
    if dtype.kind in "iu" or (dtype.kind == "f" and vector.dtype.kind in "iu"):
        changed = vector[(result != vector) | (result.astype(vector.dtype) != vector)]
        if len(changed):
            raise Misfit(f"the {what} {changed[0]} does not fit the requested {dtype}")
    return result


def in_unit(times: Array, own: LogicalType, target: LogicalType) -> Array:
    """Converts between units of time exactly. If either type is not a time, nothing changes."""
    if own.format[:3] not in TIMES or target.format[:3] not in TIMES:
        return times
    (kind, unit), (new_kind, new_unit) = TIMES[own.format[:3]], TIMES[target.format[:3]]
    if kind != new_kind and {kind, new_kind} != {"dates", "timestamps"}:
        raise TypeError(f"{kind} cannot be stored as the requested {new_kind}")
    if unit == new_unit:
        return times
    times = times.astype(np.int64, copy=False)
    if unit > new_unit:
        limit = _INT64_MAX // (unit // new_unit)
        changed, result = (times > limit) | (times < -limit), times * (unit // new_unit)
    else:
        changed, result = times % (new_unit // unit) != 0, times // (new_unit // unit)
    if changed.any():
        raise Misfit(f"the time {times[changed][0]} does not fit the requested unit")
    return result
