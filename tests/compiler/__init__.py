"""Tests of kernels written in Python: the language, its compiler and launches."""
