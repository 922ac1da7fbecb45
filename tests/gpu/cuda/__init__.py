"""Tests that only concern CUDA. Most run on the stand-in driver, `tests/cuda_standin`."""
