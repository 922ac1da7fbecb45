"""Random numbers that are the same on every device."""

from raddle._compiler.streams import Stream, stream

__all__ = ["Stream", "stream"]
