"""Joining, splitting, padding and converting indices."""

__all__: list[str] = []
