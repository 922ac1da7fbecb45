"""Tests of data exchange with NumPy, Python objects, buffers, DLPack and pickles."""
