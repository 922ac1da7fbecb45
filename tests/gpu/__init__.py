"""Tests that only concern GPUs. The other folders also run their tests on each GPU."""
