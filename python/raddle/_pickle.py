"""The pickle format. Stored pickles name the ``restore_*`` functions, so this module never moves.

Each of those functions takes the format version first. Elements are stored little-endian, the byte
order of every supported machine.
"""

from __future__ import annotations

import copyreg
import pickle
import sys
from collections.abc import Callable
from typing import Any, Literal

from raddle._api import dtypes, raw_kernel, unique
from raddle._raddle import Array, Segments, asarray, devices
from raddle._ragged import Ragged, Records

# A pickle names a class by its module. Stored pickles of a `RawKernel`, or of a result of `finfo`
# or `unique_all`, use these earlier module names.
sys.modules.update(
    {"raddle._dtypes": dtypes, "raddle._raw_kernel": raw_kernel, "raddle._sorting": unique}
)

VERSION = 1

Recipe = tuple[Callable[..., Any], tuple[Any, ...]]


def reduce_array(array: Array, protocol: int) -> Recipe:
    order: Literal["C", "F"]
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    raw = array.to_device("cpu").ravel(order).view("uint8")
    data: pickle.PickleBuffer | bytes | bytearray
    if protocol >= 5:
        data = pickle.PickleBuffer(raw.numpy().data)
    else:
        # Protocol 2 writes empty bytes as a call of `bytes`, which `torch.load` refuses.
        data = raw.numpy().tobytes() or bytearray()
    return restore_array, (VERSION, array.dtype.name, array.shape, order, str(array.device), data)


def restore_array(version: int, *fields: Any) -> Array:
    _check_version("Array", version)
    dtype, shape, order, device, data = fields
    raw = asarray(memoryview(data).cast("B") if len(memoryview(data)) else b"", device="cpu")
    # Copy a buffer that is read-only, or not aligned for every dtype.
    if not raw.flags.writeable or raw.numpy().ctypes.data % 8:
        raw = raw.copy()
    array = raw.view(dtype).reshape(shape, order=order)
    # On a machine without the stored device, the array stays on the CPU.
    return array.to_device(device) if device == "cpu" or device in devices() else array


def reduce_segments(
    segments: Segments, is_consecutive: bool, keys: tuple[Any, ...] | None
) -> Recipe:
    fields = (
        ("offsets", segments.offsets) if is_consecutive else ("ids", segments.ids, len(segments))
    )
    if keys is None:
        return restore_segments, (VERSION, *fields)
    return restore_keyed_segments, (VERSION, keys, *fields)


def restore_keyed_segments(version: int, keys: tuple[Any, ...], *fields: Any) -> Segments:
    return restore_segments(version, *fields)._with_keys(keys)


def restore_segments(version: int, *fields: Any) -> Segments:
    _check_version("Segments", version)
    form, *arguments = fields
    return Segments.from_ids(*arguments) if form == "ids" else Segments.from_offsets(*arguments)


def reduce_ragged(ragged: Ragged) -> Recipe:
    marks = (True,) if ragged._has_kept_axis else ()
    return restore_ragged, (VERSION, ragged.values, ragged.segments, *marks)


# Registered here because a `Ragged.__reduce__` would make the two modules import each other.
copyreg.pickle(Ragged, reduce_ragged)


def restore_ragged(version: int, *fields: Any) -> Ragged:
    _check_version("Ragged", version)
    values, segments, *marks = fields
    return Ragged(values, segments)._marked(any(marks))


def reduce_records(records: Records) -> Recipe:
    columns = {name: records[name] for name in records.fields}
    return restore_records, (VERSION, columns, records._types, len(records))


copyreg.pickle(Records, reduce_records)


def restore_records(version: int, *fields: Any) -> Records:
    _check_version("Records", version)
    return Records._of(*fields)


def _check_version(kind: str, version: int) -> None:
    if version != VERSION:
        raise pickle.UnpicklingError(
            f"this {kind} was pickled in format {version}, but this raddle reads up to {VERSION};"
            " upgrade raddle"
        )
