"""The assertions of ``numpy.testing``, for arrays on any device."""

from collections.abc import Callable
from typing import Any

from raddle._everyday.missing import missing_name
from raddle._raddle import Array


def __getattr__(name: str) -> Callable[..., Any]:
    if not name.startswith("assert_"):
        raise missing_name(__name__, name)
    import numpy.testing  # It takes longer to import than raddle does.

    assertion = getattr(numpy.testing, name)

    def on_host(*args: Any, **options: Any) -> Any:
        return assertion(*_on_host(args), **_on_host(options))

    return on_host


def _on_host(value: Any) -> Any:
    if type(value) in (tuple, list):
        return type(value)(map(_on_host, value))
    if type(value) is dict:
        return {key: _on_host(item) for key, item in value.items()}
    return value.numpy()[()] if isinstance(value, Array) else value
