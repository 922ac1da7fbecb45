"""Random Arrow columns, and what `from_arrow` should make of them, worked out on Python lists."""

import pyarrow as pa

DROPPED = object()
NUMBERS = [pa.bool_(), pa.int8(), pa.uint16(), pa.int64(), pa.uint64(), pa.float32(), pa.float64()]
TIMES = [pa.timestamp("us", "Asia/Tokyo"), pa.date32(), pa.duration("ms"), pa.time32("s")]
TEXT = [pa.string(), pa.large_string(), pa.string_view()]
BINARY = [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(3)]
LISTS = [pa.list_, pa.large_list, pa.list_view, pa.large_list_view, lambda item: pa.list_(item, 2)]
WORDS = ["", "a", "żółw", "twelve bytes", "thirteen byte", "a string that no view can hold inline"]


def random_type(rng, depth=3):
    """`rng` is a `random.Random`."""
    kind = rng.randrange(7 if depth else 3)
    if kind < 2:
        return rng.choice(NUMBERS + TIMES + TEXT + BINARY)
    if kind == 2:
        values = rng.choice([pa.string(), pa.int64(), pa.float64()])
        return pa.dictionary(rng.choice([pa.int8(), pa.uint32()]), values)
    if kind < 5:
        return rng.choice(LISTS)(random_type(rng, depth - 1))
    if kind == 5 and rng.random() < 0.5:
        return pa.map_(pa.string(), random_type(rng, depth - 1))
    return pa.struct({name: random_type(rng, depth - 1) for name in "abc"[: rng.randint(1, 3)]})


def random_value(rng, kind, null_share):
    if rng.random() < null_share:
        return None

    def of(inner):
        return random_value(rng, inner, null_share)

    if pa.types.is_dictionary(kind):
        return of(kind.value_type)
    if pa.types.is_struct(kind):
        return {field.name: of(field.type) for field in kind}
    if pa.types.is_map(kind):
        return [(key, of(kind.item_type)) for key in rng.sample(WORDS, rng.randrange(3))]
    if kind.num_fields:
        return [of(kind.value_type) for _ in range(getattr(kind, "list_size", rng.randrange(4)))]
    if kind in TEXT:
        return rng.choice(WORDS)
    if kind in BINARY:
        return rng.randbytes(3 if kind == pa.binary(3) else rng.choice([0, 2, 12, 13]))
    return rng.random() < 0.5 if kind == pa.bool_() else rng.randrange(100)


def random_column(rng, kind, null_share):
    """A chunked array whose chunks are slices, some of them empty."""
    chunks = []
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3])):
        whole = pa.array([random_value(rng, kind, null_share) for _ in range(12)], kind)
        chunks.append(whole.slice(rng.randrange(10), rng.randrange(12)))
    return pa.chunked_array(chunks, kind)


def _is_dense(kind):
    if pa.types.is_dictionary(kind):
        return _is_dense(kind.value_type)
    if pa.types.is_fixed_size_list(kind):
        return _is_dense(kind.value_type)
    return not kind.num_fields and not _is_string(kind)


def _is_string(kind):
    return kind in TEXT + BINARY or pa.types.is_fixed_size_binary(kind)


def expected_rows(column, nulls):
    """The rows of `from_arrow(column, nulls=nulls).tolist()`, for "drop" or a number."""
    rows = (_expected(scalar, column.type, nulls) for scalar in column)
    return [row for row in rows if row is not DROPPED]


def _expected(scalar, kind, nulls):
    """`scalar` is None inside a null struct or fixed-size list."""
    is_null = scalar is None or not scalar.is_valid
    if isinstance(kind, pa.BaseExtensionType):
        return _expected(None if is_null else scalar.value, kind.storage_type, nulls)
    if pa.types.is_dictionary(kind):
        return _expected(None if is_null else scalar.value, kind.value_type, nulls)
    is_list = kind.num_fields and not pa.types.is_struct(kind) and not _is_dense(kind)
    if is_null and nulls == "drop" and not is_list:
        return DROPPED
    if pa.types.is_struct(kind):
        record = {
            field.name: _expected(None if is_null else scalar[nth], field.type, nulls)
            for nth, field in enumerate(kind)
        }
        return DROPPED if any(value is DROPPED for value in record.values()) else record
    if is_list:
        return [] if is_null else expected_rows(scalar.values, nulls)
    if kind.num_fields:
        items = [None] * kind.list_size if is_null else scalar.values
        row = [_expected(item, kind.value_type, nulls) for item in items]
        return DROPPED if any(value is DROPPED for value in row) else row
    if _is_string(kind):
        return [] if is_null else list(scalar.as_buffer().to_pybytes())
    if is_null:
        return nulls
    return scalar.value if pa.types.is_temporal(kind) else scalar.as_py()
