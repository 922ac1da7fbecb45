"""Products, diagonals, convolution and interpolation."""

__all__: list[str] = []
