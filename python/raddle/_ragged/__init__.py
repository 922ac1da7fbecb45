"""Nested columns: ``Ragged``, ``Records``, and the operations on lists."""

from raddle._ragged.ragged import Ragged

__all__ = ["Ragged"]
