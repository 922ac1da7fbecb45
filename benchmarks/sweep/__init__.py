"""Each primitive over many dtypes, sizes and layouts, beside NumPy and PyTorch."""
