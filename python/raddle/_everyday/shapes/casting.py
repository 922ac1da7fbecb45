"""NumPy's ``casting=`` rules."""

from __future__ import annotations

from typing import Any, Literal, TypeAlias

import numpy as np

Casting: TypeAlias = Literal["no", "equiv", "safe", "same_kind", "unsafe"]


def check_cast(function: str, source: np.dtype[Any], target: np.dtype[Any], rule: Casting) -> None:
    """Raises ``TypeError`` unless the rule allows the cast."""
    if not np.can_cast(source, target, rule):
        raise TypeError(f"{function}: cannot cast {source} to {target} under the rule {rule!r}")
