"""Nested columns: ``Ragged``, ``Records``, and the operations on lists."""

from raddle._ragged.arrow_import import from_arrow
from raddle._ragged.ragged import Ragged
from raddle._ragged.records import Record, Records

__all__ = ["Ragged", "Record", "Records", "from_arrow"]
