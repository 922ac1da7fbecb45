"""Tests that need PyTorch, Dask, Arrow or another library of the `integrations` group."""
