"""Converts arrays and ``Ragged`` to and from Arrow columns.

The extension reads and writes Arrow's C structs, and this package interprets the types and nulls.
"""
