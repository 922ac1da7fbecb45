"""`per_segment` functions and kernels that take `Records` and nested lists."""

import numpy as np
import pytest
import raddle as rd


def lists(values, lengths):
    return rd.Ragged(values, rd.Segments.from_lengths(lengths))


def make_events(device, count=40):
    rng = np.random.default_rng(1)

    def particles(**more):
        lengths = rng.poisson(2.5, count)
        rows = lengths.sum()
        sizes = rng.integers(0, 3, rows)
        columns = {"pt": rng.integers(0, 99, rows) * 1.0, "xy": rng.integers(0, 9, (rows, 2))}
        hits = lists(rd.asarray(rng.integers(0, 9, sizes.sum()), device="cpu"), sizes)
        columns |= dict.fromkeys(more, hits)
        return lists(rd.Records(columns).to_device("cpu"), lengths)

    met = {"pt": rng.integers(0, 99, count) * 1.0}
    columns = {"id": np.arange(count), "MET": met, "Jet": particles(hits=1), "Muon": particles()}
    return rd.Records(columns).to_device(device)


def plain(x):
    if isinstance(x, tuple):
        return tuple(map(plain, x))
    return x.tolist() if hasattr(x, "tolist") else x


def fields(event):
    jets = event.Jet
    return event.MET.pt + event["id"], jets.pt * 2, jets[jets.pt > 50].xy.sum(axis=0), len(jets)


def selections(event):
    jets = event.Jet[np.argsort(event.Jet.pt, stable=True)][::-1][:2]
    return jets.pt, jets[["xy"]].with_fields(double=2 * jets.pt), event.MET


def best_in_a_loop(event):
    best = None
    for jet in event.Jet:
        if best is None or jet.pt > best.pt:
            best = jet
    return -1 if best is None else best.xy[1] + best.hits.sum()


def joined(event):
    both = rd.concat([event.Jet[["pt", "xy"]], event.Muon])
    if len(both) > 4:
        both = both[1:]
    return both[both.pt > 20].xy[:, 0]


def inner_lists(event):
    hits = event.Jet.hits
    sums = np.array([row.sum() for row in hits[event.Jet.pt > 30]], np.int64)
    return sums, hits.lengths, hits[1:].values, hits[::2].lengths


@pytest.mark.parametrize("function", [fields, selections, best_in_a_loop, joined, inner_lists])
def test_a_function_gives_what_its_python_loop_gives(device, function):
    rows = np.arange(40) % 5 > 0
    found = plain(rd.per_segment(function)(make_events(device)[rows]))
    expected = [plain(function(event)) for event in make_events("cpu")[rows]]
    assert (list(zip(*found, strict=True)) if isinstance(found, tuple) else found) == expected


def test_lists_of_records_beside_other_arguments(device):
    @rd.per_segment
    def weigh(jets, scale, muon_pt, *, table, nested):
        own = table[len(jets) % len(table)]
        return jets.pt * scale + own.MET.pt + muon_pt.sum() + len(nested[1]) + nested.pt[1].sum()

    def arguments(events):
        muon_pt = rd.Ragged(events.Muon.values.pt, events.Muon.segments)
        return (events.Jet, events.id, muon_pt), {"table": events[:3], "nested": events.Jet}

    (args, shared), rows = arguments(make_events(device)), make_events("cpu").tolist()
    constant = len(rows[1]["Jet"]) + sum(jet["pt"] for jet in rows[1]["Jet"])
    expected = [
        [
            jet["pt"] * row["id"]
            + rows[len(row["Jet"]) % 3]["MET"]["pt"]
            + sum(muon["pt"] for muon in row["Muon"])
            + constant
            for jet in row["Jet"]
        ]
        for row in rows
    ]
    assert weigh(*args, **shared).tolist() == expected


def test_long_lists_of_records(device):
    pt = rd.arange(70_000, device=device)
    jets = lists(rd.Records({"pt": pt}), [3, 69_990, 0, 7])
    found = rd.per_segment(lambda event: event.jets.pt.sum())(rd.Records({"jets": jets}))
    assert found.tolist() == rd.Ragged(pt, jets.segments).sum().tolist()


def first_field(row):
    return row[row.fields[0]]


def test_only_the_columns_that_are_read_are_moved(device):
    """Moving the huge column would need petabytes, and no compiler takes the complex one."""
    huge = rd.broadcast_to(rd.zeros(1, device="cpu"), (4, 2**46))
    columns = {"a": rd.arange(4, device="cpu"), "huge": huge, "z": np.zeros(4, complex)}
    table = rd.Records(columns).to_device(device)[[3, 1]]
    assert rd.per_segment(first_field)(table).tolist() == [3, 1]

    @rd.kernel
    def double(table):
        table.a[rd.global_id(0)] *= 2

    double.forall(2)(table)
    assert table.a.tolist() == [6, 2]


def test_one_function_serves_tables_of_any_structure():
    read = rd.per_segment(lambda row, *, name: np.sum(row[name]))
    odd = 'x"); */ \n%y'
    tables = [
        rd.Records({"a": [1, 2], odd: [0.5, 1.5]}),
        rd.Records({"a": rd.Ragged.from_list([[1, 2], [3]]), odd: [[1, 2], [3, 4]]}),
        rd.Records({odd: np.arange(4)[::2], "a": np.array([5, 6], ">i2")}),
    ]
    for table in tables * 2:
        for name in ("a", odd):
            assert read(table, name=name).tolist() == [np.sum(x[name]) for x in table.tolist()]


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda event: event.jet, rd.KernelError, r"no field 'jet'; its fields are \['id'"),
        (lambda event: event.Jet[0].pt, IndexError, "index 0 is out of bounds for 0 records"),
        (lambda event: event.Jet + 1, rd.KernelError, "cannot take a Records"),
        (lambda event: len(event), TypeError, "a record has no length"),
        (lambda event: event.Jet, rd.KernelError, "one level of lists"),
        (lambda event: event.Jet.pt.fill(0), rd.KernelError, "may not write"),
        (lambda event: rd.concat([event.Jet, event.Muon]).pt, ValueError, "field 'hits'"),
        (lambda event: (event.Jet if event.id else event.Muon).pt, rd.KernelError, "different col"),
    ],
)
def test_mistakes_in_a_function(function, error, text):
    with pytest.raises(error, match=text):
        rd.per_segment(function)(make_events("cpu"))


def test_other_mistakes():
    events = make_events("cpu")
    with pytest.raises(ValueError, match="has 3 groups, but an earlier one has 40"):
        rd.per_segment(lambda a, b: a.id + b.id)(events, events[:3])
    with pytest.raises(TypeError, match="vjp: pass each field"):
        rd.vjp(first_field, events)


def hits_of(jet):
    total = 0
    for k in range(len(jet.hits)):
        total += jet.hits[-1 - k] * (k + 1)
    return total


@rd.kernel
def summarize(out, events):
    i = rd.global_id(0)
    event, jets = events[i], events.Jet[i]
    out[i, 0] = event.MET.pt + events.id[i] + events["id"][-1] + len(events)
    if len(jets):
        best = jets[0]
        for j in range(len(jets)):
            out[i, 1] += jets.xy[j, 1] + events.Jet.pt[i, j] + event.Jet[j].xy[0]
            if jets[j].pt > best.pt:
                best = jets[j]
        out[i, 2] = hits_of(best) + len(jets.hits.values)


def test_a_kernel_reads_nested_columns(device):
    out, expected = rd.zeros((40, 3), device=device), []
    summarize.forall(40)(out, make_events(device))
    for row in make_events("cpu").tolist():
        jets = row["Jet"]
        best = max(jets, key=lambda jet: jet["pt"], default={"hits": []})
        weighted = sum(hit * (k + 1) for k, hit in enumerate(best["hits"][::-1]))
        expected.append(
            [
                row["MET"]["pt"] + row["id"] + 39 + 40,
                sum(sum(jet["xy"]) + jet["pt"] for jet in jets),
                weighted + sum(len(jet["hits"]) for jet in jets),
            ]
        )
    assert out.tolist() == expected


@rd.kernel
def count_up(r, at):
    row = r[rd.global_id(0)]
    for j in range(1, len(row)):
        row[j] += row[j - 1]
    rd.atomic.add(row, at, 100)


def test_a_kernel_writes_lists_and_checks_each_ones_length(device):
    r = rd.Ragged.from_list([[1, 2, 3], [4], [5, 6]], device=device)
    count_up[3, 1](r, -1)
    assert r.tolist() == [[1, 3, 106], [104], [5, 111]]
    for at in (1, -2):
        with pytest.raises(IndexError, match=f"index {at} is out of bounds"):
            count_up.forall(3)(r, at)
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        count_up.forall(4)(r, 0)
    assert count_up.source(r, 0)


def test_mistakes_in_a_kernel():
    with pytest.raises(rd.KernelError, match=r"has no Jet in a kernel; its fields are \['a'\]"):
        summarize.forall(1)(np.zeros((1, 3)), rd.Records({"a": [1]}))
    frozen = rd.Ragged(np.frombuffer(bytes(8), "int64"), rd.Segments.from_lengths([1]))
    with pytest.raises(ValueError, match=r"r\.values is read-only"):
        count_up.forall(1)(frozen, 0)


def short_loops(x, y):
    i, j = rd.combinations(len(x), 2)
    both = np.concatenate([x, y, x[1:]])
    return (x > 3).sum(), y.sum(), np.argmax(np.append(x[i] * x[j], 5)), x[i] - x[j], both[::-1]


def test_lengths_around_the_sizes_of_registers(target, rng):
    lengths = [0, 1, 2, 7, 8, 9, 15, 16, 17, 0, 33, 0]
    x, y = (lists(rng.integers(0, 9, sum(n)).astype("f4"), n) for n in (lengths, lengths[::-1]))
    found = plain(rd.per_segment(short_loops)(x.to_device(target), y.to_device(target)))
    expected = [plain(short_loops(a.numpy(), b.numpy())) for a, b in zip(x, y, strict=True)]
    assert list(zip(*found, strict=True)) == expected
