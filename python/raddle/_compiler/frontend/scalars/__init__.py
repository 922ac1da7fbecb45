"""Lowers the operations on single numbers and elements, by NumPy's rules."""
