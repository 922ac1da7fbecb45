"""Sends functions to workers that cannot import them, such as those of a script or a notebook.

cloudpickle sends such a function as bytecode. raddle's compilers also need its source text, and a
compiled function would otherwise be pickled by a name that the worker does not know.
"""

from __future__ import annotations

import io
import linecache
import marshal
import pickle
from types import CodeType
from typing import Any

import cloudpickle

from raddle._compiler.kernel import Kernel
from raddle._compiler.per_segment import PerSegment
from raddle._compiler.vectorize import Vectorized

# The lines of each file, by the name that its code objects give.
Sources = dict[str, list[str]]


class _SourcePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.sources: Sources = {}

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            self.sources[value.co_filename] = linecache.getlines(value.co_filename)
            # cloudpickle would replace the name of the file.
            return marshal.loads, (marshal.dumps(value),)
        if type(value) in (PerSegment, Vectorized, Kernel) and (
            value.__module__ == "__main__" or "<" in value.__qualname__
        ):
            options = (value._checks_bounds, value._lanes) if type(value) is Kernel else ()
            return type(value), (value.py_func, *options)
        return super().reducer_override(value)


def dumps(value: object) -> tuple[bytes, Sources]:
    """Pickles ``value``, and returns the source of every function that was pickled as bytecode."""
    pickler = _SourcePickler(file := io.BytesIO())
    pickler.dump(value)
    return file.getvalue(), pickler.sources


def loads(pickled: bytes, sources: Sources) -> Any:
    """Undoes ``dumps``."""
    for name, lines in sources.items():
        if lines:
            # An entry without a time of modification is never checked against a file.
            linecache.cache[name] = sum(map(len, lines)), None, lines, name
    return pickle.loads(pickled)
