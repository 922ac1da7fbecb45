"""Other names that scripts use."""

__all__: list[str] = []
