"""Times each primitive over many dtypes, sizes and layouts, against NumPy and PyTorch."""
