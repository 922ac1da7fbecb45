"""Lowers a Python function to the IR."""
