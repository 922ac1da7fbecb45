"""Finds and describes the first difference between two sets of results."""

from typing import Any

import numpy as np

from raddle._check.case import NDArray, Results


def _bits(values: NDArray) -> NDArray:
    return values.view(f"u{values.itemsize}")


def _are_equal(found: NDArray, expected: NDArray, tolerance: float) -> NDArray:
    if tolerance:
        return np.isclose(found, expected, tolerance, tolerance, equal_nan=True)
    # The sign and payload of a NaN are unspecified.
    are_equal: NDArray = (_bits(found) == _bits(expected)) | (np.isnan(found) & np.isnan(expected))
    return are_equal


def _element(values: NDArray, index: tuple[int, ...]) -> str:
    is_integer = values.dtype.kind in "biu"
    return str(values[index]) + ("" if is_integer else f" (bits {_bits(values)[index]:#x})")


def _difference(found: Any, expected: Any, tolerance: float, source: str) -> str | None:
    if isinstance(expected, str):
        return None if found == expected else f"is {found!r}, but {source} gave {expected!r}"
    kind, expected_kind = (f"{values.dtype}{list(values.shape)}" for values in (found, expected))
    if kind != expected_kind:
        return f"is {kind}, but {source} gave {expected_kind}"
    are_equal = _are_equal(found, expected, tolerance)
    if are_equal.all():
        return None
    first = tuple(map(int, np.unravel_index(np.argmin(are_equal), found.shape)))
    allowance = f" by more than {tolerance:g}" if tolerance else ""
    return (
        f"({kind}) differs{allowance} in {found.size - np.count_nonzero(are_equal)} of"
        f" {found.size} values. At {list(first)} it is {_element(found, first)}, but {source} gave"
        f" {_element(expected, first)}"
    )


def differences(found: Results, expected: Results, tolerance: float, source: str) -> list[str]:
    """Describes each mismatch. ``source`` names where the expected results came from."""
    texts = {name: _difference(found[name], expected[name], tolerance, source) for name in expected}
    return [f"The result `{name}` {text}." for name, text in texts.items() if text]
