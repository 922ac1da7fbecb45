"""`from_arrow` and the export of nested columns, with every library that has tables."""

import datetime
import decimal
import gc
import itertools
import pickle
import random
from types import SimpleNamespace

import numpy as np
import pytest
import raddle as rd
from support.requirements import library

pa, pl, pd, ak, duckdb = map(library, ["pyarrow", "polars", "pandas", "awkward", "duckdb"])
from support.arrow_oracle import expected_rows, random_column, random_type  # noqa: E402

JETS = [[{"pt": 1.5, "tag": 1}, {"pt": 2.5, "tag": 0}], [], [{"pt": 4.0, "tag": 1}]]


def text(strings):
    return [bytes(string).decode() for string in strings.tolist()]


def exported(column, requested):
    """The export itself. `pa.array(column, type)` would cast one that ignored the request."""
    capsules = column.__arrow_c_array__(requested.__arrow_c_schema__())
    result = pa.array(SimpleNamespace(__arrow_c_array__=lambda *_: capsules))
    result.validate(full=True)
    return result


@pytest.mark.parametrize("nulls", ["drop", 1])
def test_random_columns_with_nulls(nulls):
    rng = random.Random(1)
    for _ in range(400):
        column = random_column(rng, random_type(rng), rng.choice([0, 0.05, 0.3]))
        table = rd.from_arrow(pa.table({"x": column}), nulls=nulls, device="cpu")
        expected = expected_rows(column, nulls)
        assert table.x.tolist() == expected, column.type
        assert rd.from_arrow(column, nulls=nulls, device="cpu").tolist() == expected, column.type
        back = pa.table(table)
        back.validate(full=True)
        assert expected_rows(back["x"], nulls) == expected, column.type


def test_the_default_refuses_exactly_the_columns_that_have_a_null():
    rng = random.Random(2)
    for _ in range(300):
        column = random_column(rng, random_type(rng), 0.03)
        if "None" in repr(column.to_pylist()):
            with pytest.raises(ValueError, match="has a null at row"):
                rd.from_arrow(column, device="cpu")
        else:
            assert rd.from_arrow(column, device="cpu").tolist() == expected_rows(column, 0)


def test_selected_rows_go_back_with_their_types(device):
    rng = random.Random(3)
    for _ in range(300 if device == "cpu" else 12):
        table = pa.table({"x": random_column(rng, random_type(rng), 0)})
        records = pickle.loads(pickle.dumps(rd.from_arrow(table, device=device)))
        assert records.device == records.x.device == device
        rows = [rng.randrange(len(table)) for _ in range(min(len(table), 5))]
        back = pa.table(records[rows])
        back.validate(full=True)
        assert back.schema == table.schema
        assert back.to_pylist() == [table.to_pylist()[row] for row in rows]


def test_every_library(device):
    rows = [
        {"n": n, "name": "ab" * 4 * n, "day": datetime.date(2020, 1, 1 + n), "Jet": jets}
        for n, jets in enumerate(JETS)
    ]
    table = pa.Table.from_pylist(rows)
    frame = pl.DataFrame(table)
    for source in (
        table,
        table.to_batches()[0],
        table.to_reader(max_chunksize=2),
        table.to_struct_array(),
        frame,
        pl.concat([frame, frame], rechunk=False)[3:],
        table.to_pandas(),
        table.to_pandas(types_mapper=pd.ArrowDtype),
        table.to_pandas().set_axis([7, 3, 5]),
        duckdb.from_arrow(table),
    ):
        records = rd.from_arrow(source, device=device)
        assert records.fields == ["n", "name", "day", "Jet"]
        assert records.day.tolist() == [18262, 18263, 18264]
        assert text(records.name) == [row["name"] for row in rows]
        assert records.Jet.tolist() == JETS
        assert pa.table(records).to_pylist() == pl.DataFrame(records).to_dicts() == rows
        assert duckdb.sql("select * from records").to_arrow_table().to_pylist() == rows
    assert pl.Series(records.Jet).to_list() == pa.array(records.Jet).to_pylist() == JETS
    events = ak.Array([{"n": n, "Jet": jets} for n, jets in enumerate(JETS)])[::-1]
    for source in (events, ak.to_arrow(events), ak.to_arrow_table(events)):
        records = rd.from_arrow(source, device=device)
        assert records.tolist() == ak.from_arrow(pa.table(records)).tolist() == events.tolist()


def test_values_are_shared_both_ways_and_then_released():
    gc.collect()
    before = pa.total_allocated_bytes()
    items = pa.array(range(8), pa.int32())
    columns = {
        "numbers": items[:4],
        "times": items[:4].view(pa.date32()),
        "lists": pa.ListArray.from_arrays([0, 2, 2, 5, 8], items),
        "views": pa.ListViewArray.from_arrays([0, 2, 7, 5], [2, 3, 0, 3], items),
        "rows": pa.FixedSizeListArray.from_arrays(items, 2),
        "tensors": pa.ExtensionArray.from_storage(
            pa.fixed_shape_tensor(pa.int32(), [2]), pa.FixedSizeListArray.from_arrays(items, 2)
        ),
        "maps": pa.MapArray.from_arrays([0, 2, 2, 5, 8], items, items),
        "strings": pa.array(["a", "bc", "", "def"]),
    }
    table = pa.table(columns)[1:]
    records = rd.from_arrow(table, device="cpu")
    back = pa.table(records)
    assert back.equals(table)
    for name, column in columns.items():
        memory = np.frombuffer(column.buffers()[-1], "u1")
        values = records[name].value if name == "maps" else records[name]
        values = getattr(values, "values", values)
        assert np.shares_memory(values.numpy(), memory), name
        assert not values.flags.writeable
        assert np.shares_memory(np.frombuffer(back[name].chunk(0).buffers()[-1], "u1"), memory)
    del items, columns, table, column, memory, values, records
    assert back["lists"].to_pylist() == [[], [2, 3, 4], [5, 6, 7]]
    del back
    gc.collect()
    assert pa.total_allocated_bytes() == before


def test_encodings():
    views = pa.ListViewArray.from_arrays([3, 0, 1], [1, 3, 2], pa.array(["a", "b", "c", "d"]))
    runs = pa.RunEndEncodedArray.from_arrays([2, 3, 7], ["x", None, "z"])
    records = pa.DictionaryArray.from_arrays([2, None, 0], pa.array(JETS))
    assert pa.table(rd.from_arrow(pa.table({"v": views})))["v"].to_pylist() == views.to_pylist()
    assert text(rd.from_arrow(pa.chunked_array([runs[1:4], runs[6:]]), nulls=0)) == [
        *"x",
        "",
        *"zz",
    ]
    assert pa.table(rd.from_arrow(pa.table({"r": runs[3:]})))["r"].chunk(0) == runs[3:]
    assert rd.from_arrow(records, nulls="drop").tolist() == [JETS[2], [], JETS[0]]
    assert rd.from_arrow(
        pa.array([None, None], pa.dictionary("int8", "string")), nulls=0
    ).tolist() == [[], []]
    assert rd.from_arrow(pa.nulls(2), nulls=7).tolist() == [7, 7]


def test_categories_keep_their_order():
    sizes = ["small", "medium", "large"]
    column = pd.Categorical(["large", "small", "large"], sizes, ordered=True)
    back = pa.table(rd.from_arrow(pd.DataFrame({"size": column}))[:2]).to_pandas()
    assert back["size"].array.equals(column[:2])
    for dtype in (pl.Enum(sizes), pl.Categorical):
        frame = pl.DataFrame({"size": pl.Series(list(column), dtype=dtype)})
        back = pl.DataFrame(rd.from_arrow(frame)[1:])
        assert (back.schema, back.to_dicts()) == (frame.schema, frame[1:].to_dicts())


def test_joined_tables_keep_what_their_values_mean():
    def joined(*columns):
        return pa.table(rd.concat([rd.from_arrow(pa.table({"x": own})) for own in columns]))["x"]

    assert joined(["a"], pa.array(["b"], pa.string_view())).to_pylist() == ["a", "b"]
    assert joined(pa.array([0.5], "float32"), [0.1]).to_pylist() == [0.5, 0.1]
    with pytest.raises(TypeError, match="'x' holds both timestamps in s and timestamps in ms"):
        joined(*(pa.array([[1]], pa.list_(pa.timestamp(unit))) for unit in ("s", "ms")))


def test_records_do_not_become_a_matrix_by_way_of_arrow():
    with pytest.raises(TypeError, match="choose one of its fields"):
        rd.asarray(rd.Records({"a": [1]}))


def test_a_pandas_index_is_a_column_unless_it_only_numbers_the_rows():
    frame = pd.DataFrame({"a": [1, 2, 3]}, index=[4, 9, 5])
    assert rd.from_arrow(frame).fields == ["a"]
    assert rd.from_arrow(frame.rename_axis("id")).id.tolist() == [4, 9, 5]
    assert text(rd.from_arrow(frame.set_axis(list("xyz")))["__index_level_0__"]) == list("xyz")


def test_the_type_of_joined_times_does_not_depend_on_their_order():
    def times(*kind):
        return rd.from_arrow(pa.table({"t": pa.array([1], pa.timestamp(*kind))}))

    plain = rd.Records({"t": [2]})
    for parts in itertools.permutations([plain, times("s"), times("s")]):
        assert pa.table(rd.concat(parts)).schema.types == [pa.timestamp("s")]
    for other in (times("ms"), times("s", "UTC")):
        for parts in itertools.permutations([plain, times("s"), other]):
            with pytest.raises(TypeError, match="'t' holds both timestamps"):
                rd.concat(parts)
    assert len(rd.concat([times("s", "UTC"), times("s", "Asia/Tokyo")])) == 2


@pytest.mark.parametrize("dtype", ["M8[s]", "M8[D]", "m8[ms]"])
@pytest.mark.parametrize("shape", [(6,), (3, 2), (1, 2, 3)])
def test_numpy_times_keep_their_type_in_any_shape(dtype, shape):
    times = np.arange(6).astype(dtype).reshape(shape)
    assert pa.table(rd.Records({"t": times}))["t"].to_pylist() == times.tolist()


def test_a_computed_column_has_no_logical_type():
    records = rd.from_arrow(pa.table({"t": pa.array([1, 2], pa.timestamp("s"))}))
    records = records.with_fields(later=records.t + 1, day=np.array(["2020-01-01"] * 2, "M8[D]"))
    assert pa.table(records).schema.types == [pa.timestamp("s"), pa.int64(), pa.date32()]


@pytest.mark.parametrize(
    ("column", "words"),
    [
        (pa.array([decimal.Decimal(1)]), "'bad' holds decimals"),
        (pa.array([[decimal.Decimal(1)]]), "'bad' holds lists of decimals"),
        (pa.array([(1, 2, 3)], pa.month_day_nano_interval()), "'bad' holds calendar intervals"),
        (pa.UnionArray.from_sparse(pa.array([0], "int8"), [pa.array([1])]), "'bad' holds unions"),
        (pa.array([[{"a": 1, "b": decimal.Decimal(1)}]]), r"'bad\.b' holds decimals"),
    ],
)
def test_a_type_that_cannot_be_held_is_named_and_can_be_left_out(column, words):
    table = pa.table({"good": [5], "bad": column})
    with pytest.raises(TypeError, match=f"from_arrow: column {words}.*columns="):
        rd.from_arrow(table)
    assert rd.from_arrow(table, columns=["good"]).tolist() == [{"good": 5}]


def test_columns_that_not_even_arrow_has_can_be_left_out():
    for table, words in [
        (
            pl.DataFrame({"good": [5], "bad": pl.Series([1], dtype=pl.Int128)}),
            "'bad' holds 128-bit",
        ),
        (pl.DataFrame({"good": [5], "bad": [object()]}), "'bad' holds Python objects"),
        (pd.DataFrame({"good": [5], "bad": [object()]}), "column bad with type object"),
        (ak.Array([{"good": 5, "bad": [1j]}]), "'bad' holds Awkward's var . complex128"),
    ]:
        with pytest.raises((TypeError, ValueError), match=words):
            rd.from_arrow(table)
        assert rd.from_arrow(table, columns=["good"]).tolist() == [{"good": 5}]


def test_nested_columns_are_chosen_in_the_order_given():
    prices = pa.array([[("k", decimal.Decimal(1))]] * 3, pa.map_("string", pa.decimal128(3)))
    table = pa.table({"n": [None, 1, 2], "Jet": JETS, "Jet.tag": [7, 8, 9], "prices": prices})
    records = rd.from_arrow(table, columns=["prices.key", "Jet.tag", "Jet.pt"])
    assert pa.table(records).to_pylist()[2] == {
        "prices": [{"key": "k"}],
        "Jet.tag": 9,
        "Jet": [{"pt": 4.0}],
    }
    assert records.fields == ["prices", "Jet.tag", "Jet"]
    assert rd.from_arrow(table["Jet"], columns=["tag"]).tolist()[2] == [{"tag": 1}]
    assert len(rd.from_arrow(table, columns=[])) == 3
    with pytest.raises(
        ValueError, match=r"'Jet.eta', but column 'Jet' has the fields \['pt', 'tag"
    ):
        rd.from_arrow(table, columns=["Jet.eta"])
    with pytest.raises(TypeError, match="two columns have the name 'a'"):
        rd.from_arrow(pa.table([[1], [2]], names=["a", "a"]))


NULLS = pa.table(
    {
        "id": [1, 2, None, 4],
        "name": ["a", None, "c", "d"],
        "Jet": [[], None, [{"pt": None, "q": 1}], [{"pt": 1.5, "q": None}, {"pt": None, "q": 3}]],
    }
)


@pytest.mark.parametrize(
    ("nulls", "words"),
    [
        ("error", "column 'id' has a null at row 2; pass nulls=\"drop\".*nulls=0.*{'id': 0}"),
        ({"id": 0}, "column 'name' has a null at row 1;"),
        ({"id": 0, "name": 0}, "column 'Jet' has a null at row 1;.*empty"),
        (
            {"id": "drop", "name": "drop"},
            r"column 'Jet\.pt' has a null at row 3, position 1;.*rd.nan",
        ),
        (rd.nan, "'id' has a null at row 2, but the fill nan does not fit its dtype, int64"),
        (0.5, "the fill 0.5 does not fit"),
        (2**63, "does not fit"),
        ("fill", "nulls must be"),
        ({"idd": 0}, "nulls names 'idd'"),
    ],
)
def test_a_null_is_named(nulls, words):
    with pytest.raises(ValueError, match=f"from_arrow: .*{words}"):
        rd.from_arrow(pa.concat_tables([NULLS[:1], NULLS[1:]]), nulls=nulls)


def test_a_choice_for_each_column():
    records = rd.from_arrow(NULLS, nulls={"id": -1, "name": "drop", "Jet": "drop", "Jet.pt": 0.25})
    assert pa.table(records).to_pydict() == {
        "id": [1, -1, 4],
        "name": ["a", "c", "d"],
        "Jet": [[], [{"pt": 0.25, "q": 1}], [{"pt": 0.25, "q": 3}]],
    }
    points = pa.table({"p": [None, {"x": 1, "y": 2.0}]})
    assert rd.from_arrow(points, nulls={"p.x": 7, "p.y": 8}).p.tolist()[0] == {"x": 7, "y": 8}
    with pytest.raises(ValueError, match=r"'p\.y' has a null at row 0"):
        rd.from_arrow(points, nulls={"p.x": 7})
    with pytest.raises(ValueError, match="does not fit its dtype, float32"):
        rd.from_arrow(pa.array([None], "float32"), nulls=1e300)


def test_what_a_null_list_covers_is_ignored():
    column = pa.ListArray.from_arrays([0, 2, 3], [None, 8, 9], mask=pa.array([True, False]))
    assert rd.from_arrow(column, nulls=rd.nan).tolist() == [[], [9]]


def test_a_requested_schema(device):
    table = pa.table(
        {"t": pa.array([1000, -3000, 0], pa.timestamp("ms")), "s": list("aba"), "Jet": JETS}
    )
    records = rd.from_arrow(table, device=device)
    jets = pa.struct([pa.field("tag", pa.bool_(), nullable=False), ("pt", pa.float32())])
    for times, strings, lists in [
        (pa.timestamp("s"), pa.string_view(), pa.large_list(jets)),
        (pa.timestamp("ns", "UTC"), pa.dictionary("int8", "large_string"), pa.list_view(jets)),
    ]:
        wanted = pa.struct({"Jet": lists, "s": strings, "t": times})
        result = exported(records, wanted)
        assert result.type == wanted
        assert result.field("t") == table["t"].chunk(0).cast(times)
        assert result.field("s").to_pylist() == list("aba")
        assert result.field("Jet").to_pylist() == JETS
        stream = pa.RecordBatchReader.from_stream(records, pa.schema(wanted))
        assert stream.read_all() == pa.Table.from_struct_array(result)
    assert exported(records.s, pa.string()).to_pylist() == list("aba")
    assert exported(records.t, pa.duration("s")) == pa.array([1000, -3000, 0], pa.duration("s"))


def test_a_request_that_would_change_a_value():
    records = rd.from_arrow(pa.table({"t": pa.array([1500, 2**62], pa.timestamp("ms"))}))
    for wanted, error, words in [
        ({"t": pa.timestamp("s")}, ValueError, "field 't': the time 1500 does not fit"),
        ({"t": pa.timestamp("ns")}, ValueError, f"the time {2**62} does not fit"),
        ({"t": pa.duration("ms")}, TypeError, "timestamps cannot be stored as the requested dur"),
        ({"u": pa.int64()}, ValueError, "'u' was requested"),
    ]:
        with pytest.raises(error, match=words):
            exported(records, pa.struct(wanted))
    with pytest.raises(ValueError, match="UTF8"):
        exported(rd.Ragged.from_list([[255]], "uint8"), pa.string())


def overwritten(column, buffer, dtype, position, value):
    """Damages an array after PyArrow has checked it."""
    np.frombuffer(column.buffers()[buffer], dtype)[position] = value
    return column


@pytest.mark.parametrize(
    "column",
    [
        overwritten(pa.array([[1], [2], [3]]), 1, "i4", 1, 3),
        overwritten(pa.array([[1], [2], [3]]), 1, "i4", 1, -(2**31)),
        overwritten(pa.array([[1], [2], [3]]), 1, "i4", 3, 99),
        overwritten(pa.array([[1], [2], [3]]), 1, "i4", 0, -1),
        overwritten(pa.array(["a", "b", "c"]), 1, "i4", 1, 99),
        overwritten(pa.array(["a", "b", "c"]), 1, "i4", 3, -5),
        overwritten(pa.array([[1], [2]], pa.list_view(pa.int8())), 2, "i4", 1, 2),
        overwritten(pa.array([[1], [2]], pa.list_view(pa.int8())), 1, "i4", 1, -1),
        *(
            overwritten(pa.array(["x" * 20], pa.string_view()), 1, "i4", at, 2**30)
            for at in (0, 2, 3)
        ),
        overwritten(pa.array(["a", "b"]).dictionary_encode(), 1, "i4", 1, 2),
        overwritten(pa.array(["a", "b"]).dictionary_encode(), 1, "i4", 1, -1),
        overwritten(pa.RunEndEncodedArray.from_arrays([1, 2, 3], [7, 8, 9]), 2, "i8", 1, 1),
        overwritten(pa.RunEndEncodedArray.from_arrays([1, 2, 3], [7, 8, 9]), 2, "i8", 2, 2),
    ],
    ids=lambda column: str(column.type),
)
def test_malformed_data_is_an_error(column):
    for source in (column, pa.chunked_array([column, column])):
        with pytest.raises(ValueError, match=r"from_arrow: the Arrow data .*is invalid"):
            rd.from_arrow(source)


def test_a_stream_that_fails():
    def batches():
        yield pa.record_batch({"a": [1]})
        raise OSError("the disk is gone")

    with pytest.raises(ValueError, match="the disk is gone"):
        rd.from_arrow(pa.RecordBatchReader.from_batches(pa.schema({"a": "int64"}), batches()))


def test_a_misaligned_buffer():
    memory = pa.py_buffer(b"\0" + np.arange(3).tobytes())[1:]
    assert rd.from_arrow(pa.Array.from_buffers(pa.int64(), 3, [None, memory])).tolist() == [0, 1, 2]
