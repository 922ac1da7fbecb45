"""The same jobs on a GPU, beside PyTorch and CuPy."""
