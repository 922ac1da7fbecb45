"""Converts columns to and from Arrow.

The extension passes Arrow's C structs through arrow-rs, and this package interprets their types and
nulls. It describes a nested column as a ``tree.Node``, which ``raddle._ragged`` converts.
"""
