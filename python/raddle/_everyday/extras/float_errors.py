"""``errstate`` and ``seterr``, which affect only NumPy: raddle reports no floating-point error."""

from typing import Any

import numpy as np


def errstate(**actions: Any) -> np.errstate:
    """NumPy's context manager. raddle itself never warns, and ``"raise"`` is a ``TypeError``."""
    return np.errstate(**_passive("errstate", actions))


def seterr(
    all: str | None = None,
    divide: str | None = None,
    over: str | None = None,
    under: str | None = None,
    invalid: str | None = None,
) -> Any:
    """NumPy's ``seterr``. raddle itself never warns, and ``"raise"`` is a ``TypeError``."""
    actions = {"all": all, "divide": divide, "over": over, "under": under, "invalid": invalid}
    return np.seterr(**_passive("seterr", actions))


def _passive(name: str, actions: dict[str, Any]) -> dict[str, Any]:
    """Refuses the actions that a program's control flow could depend on."""
    for error, action in actions.items():
        if action in ("raise", "call"):
            raise TypeError(
                f"{name}: {error}={action!r} is not supported, because raddle does not detect"
                " floating-point errors; test the result with isfinite"
            )
    return actions
