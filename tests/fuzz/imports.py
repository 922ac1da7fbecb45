"""Fuzzes the import of pickles, DLPack tensors and Arrow arrays that have invalid metadata.

The pointers are always valid, because the protocols make the producer guarantee them.
"""

import contextlib
import copyreg
import ctypes as c
import pickle
from functools import partial
from types import SimpleNamespace

import numpy as np
import raddle as rd

from fuzz.values import anything, integer, numbers, positions, refusable, touch

new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


def pickles(rng):
    groups = rng.choice(
        [rd.Segments.from_lengths([2, 0, 3]), rd.Segments.from_ids([2, 0, 2, 1, 0])]
    )
    ragged = rd.Ragged(numbers(rng, (5,)), rd.Segments.from_lengths([2, 0, 3]))
    original = rng.choice([rd.asarray(numbers(rng)), groups, ragged])
    reduce = copyreg.dispatch_table.get(type(original), lambda x: x.__reduce_ex__(4))
    restore, fields = reduce(original)
    fields = list(fields)
    fields[rng.randrange(len(fields))] = rng.choice(
        [anything(rng), rng.randbytes(rng.randrange(40)), groups, "O", "cuda:9"]
    )
    with refusable(pickle.UnpicklingError):
        restored = restore(*fields[: rng.choice([9, 9, 9, -1])])
        if isinstance(restored, rd.Array):
            touch(restored)
        elif len(restored) < 1000:
            repr(restored)


def struct(**fields):
    return type("Struct", (c.Structure,), {"_fields_": list(fields.items())})


Tensor = struct(
    major=c.c_uint32, minor=c.c_uint32, context=c.c_void_p, deleter=c.c_void_p, flags=c.c_uint64,
    data=c.c_void_p, device=c.c_int32, number=c.c_int32, ndim=c.c_int32,
    code=c.c_uint8, bits=c.c_uint8, lanes=c.c_uint16,
    shape=c.c_void_p, strides=c.c_void_p, offset=c.c_uint64,
)  # fmt: skip


def usually(rng, usual, *others):
    """Returns `usual` nine times in ten, and otherwise one of `others`."""
    return usual if rng.random() < 0.9 else rng.choice(others)


def dlpack(rng):
    memory, ndim = np.ones(1 << 16, "u1"), usually(rng, rng.randint(0, 3), -1, 64, 65, 2**31 - 1)
    shape, strides = (
        np.array([integer(rng) % 2**64 for _ in range(min(max(ndim, 0), 65))], "u8")
        for _ in range(2)
    )
    tensor = Tensor(
        major=usually(rng, 1, 0, 2), flags=rng.getrandbits(3), data=memory[1 << 15 :].ctypes.data,
        device=usually(rng, 1, 3, 4, 0, -1, 99), number=usually(rng, 0, -1, 5), ndim=ndim,
        code=rng.randrange(8), bits=usually(rng, rng.choice([8, 16, 32, 64, 128]), 0, 1, 255),
        lanes=usually(rng, 1, 0, 4), shape=shape.ctypes.data,
        strides=usually(rng, strides.ctypes.data, None), offset=usually(rng, 0, 1, 16),
    )  # fmt: skip
    capsule = new_capsule(c.addressof(tensor), b"dltensor_versioned", None)
    with refusable():
        x = rd.from_dlpack(
            SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: (1, 0))
        )
        assert x.shape == tuple(shape.view("i8"))
        if (
            sum((length - 1) * abs(step) for length, step in zip(x.shape, x.strides, strict=True))
            < 30_000
        ):
            assert set(touch(x).numpy().tobytes()) <= {1}
        # Dropping `x` reads the deleter from `tensor`, so drop `x` while `tensor` is alive.
        del x


Schema = struct(
    format=c.c_char_p, name=c.c_char_p, metadata=c.c_void_p, flags=c.c_int64, n_children=c.c_int64,
    children=c.c_void_p, dictionary=c.c_void_p, release=c.c_void_p, private=c.c_void_p,
)  # fmt: skip
Column = struct(
    length=c.c_int64, null_count=c.c_int64, offset=c.c_int64, n_buffers=c.c_int64,
    n_children=c.c_int64, buffers=c.c_void_p, children=c.c_void_p, dictionary=c.c_void_p,
    release=c.c_void_p, private=c.c_void_p,
)  # fmt: skip
RELEASE = c.CFUNCTYPE(None, c.c_void_p)(lambda _: None)
# For each format: the dtypes of its buffers after the validity bitmap, and its number of children.
LEAVES = {
    **{form: (["i8"], 0) for form in (b"f", b"g", b"c", b"L", b"e", b"b", b"tsu:", b"w:2")},
    b"n": ([], 0), b"u": (["i4", "i8"], 0), b"Z": (["i8", "i8"], 0), b"vu": (["i4", "i8", "i8"], 0),
}  # fmt: skip
PARENTS = {
    b"+l": (["i4"], 1), b"+L": (["i8"], 1), b"+m": (["i4"], 1), b"+vl": (["i4", "i4"], 1),
    b"+w:2": ([], 1), b"+w:0": ([], 1), b"+s": ([], 2), b"+r": ([], 2), b"i": (["i4"], 0),
}  # fmt: skip
INVALID = [b"", b"\xff", b"+w:-1", b"+w:", b"+w:9223372036854775807", b"w:-1", b"+ud:0", b"d:1"]


def arrow_structs(rng, depth, name, kept):
    """Returns a schema and an array. `kept` keeps alive what they point to."""

    def pointers(addresses):
        kept.append((c.c_void_p * 4)(*addresses))
        return c.addressof(kept[-1])

    def buffer(dtype):
        data = np.minimum(positions(rng, (256,)), 40).astype(dtype)
        kept.append(usually(rng, np.sort(np.clip(data, 0, 40)), data))
        return kept[-1].ctypes.data

    form, (dtypes, count) = rng.choice(list((PARENTS if depth else LEAVES).items()))
    inner = [arrow_structs(rng, depth - 1, own, kept) for own in (b"a", b"b") if depth]
    schemas, columns = ([c.addressof(pair[nth]) for pair in inner] for nth in (0, 1))
    validity = np.frombuffer(usually(rng, b"\xff" * 8, rng.randbytes(8)), "u1")
    buffers = [rng.choice([None, validity.ctypes.data]), *map(buffer, dtypes)]
    release, is_encoded = c.cast(RELEASE, c.c_void_p), form == b"i"
    schema = Schema(
        usually(rng, form, form, form, form, rng.choice(INVALID)), name, None, rng.randrange(4),
        usually(rng, count, count, 0, len(inner)), pointers(schemas),
        schemas[0] if is_encoded else None, release,
    )  # fmt: skip
    column = Column(
        usually(rng, rng.randint(0, 40 - 10 * depth), 0, 1, -1, -(2**63)),
        rng.choice([0, 0, -1, -1, 1]),
        usually(rng, rng.randint(0, 3), 0, 0, -1, -(2**63)), usually(rng, len(buffers), 0, 1, -1),
        usually(rng, count, count, 0), pointers(buffers), pointers(columns),
        usually(rng, columns[0], None) if is_encoded else None, release,
    )  # fmt: skip
    kept += [validity, schema, column]
    return schema, column


def arrow(rng):
    kept = []
    schema, column = arrow_structs(rng, rng.randint(0, 3), b"", kept)
    capsules = (
        new_capsule(c.addressof(schema), b"arrow_schema", None),
        new_capsule(c.addressof(column), b"arrow_array", None),
    )
    source, length = SimpleNamespace(__arrow_c_array__=lambda *_: capsules), column.length
    with contextlib.suppress(TypeError, ValueError):
        result = rng.choice([rd.Ragged.from_arrow, rd.asarray, partial(rd.from_arrow, nulls=0)])(
            source
        )
        assert len(result.tolist()) == length
        # Dropping the result releases the array, so drop it while `kept` is alive.
        del result
