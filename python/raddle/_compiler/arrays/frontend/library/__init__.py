"""NumPy's functions and methods, written on tensors. ``registry`` finds them by the real ones."""
