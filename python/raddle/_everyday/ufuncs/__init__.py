"""The methods and options of elementwise functions."""

__all__: list[str] = []
