"""Partial sorts, sorts by several keys, and sets."""

__all__: list[str] = []
