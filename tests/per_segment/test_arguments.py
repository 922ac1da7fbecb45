"""The kinds of argument, and the values that a function reads from outside."""

import types

import numpy as np
import pytest
import raddle as rd
from raddle._compiler.arrays import variant
from support.per_segment_oracle import WITH_EMPTY, check, function_of, host, ragged


@pytest.fixture
def compilations(monkeypatch):
    """A list that gets an item for each compilation."""
    found, load = [], variant.Variant.load
    monkeypatch.setattr(variant.Variant, "load", lambda own: found.append(own) or load(own))
    return found


@rd.per_segment
def summary(x, row, *, table):
    return (x * row).sum(axis=0) @ table, x[:, 0] + 1, x[x[:, 1] > 0]


def _arrays(rng):
    return (
        rng.normal(size=(sum(WITH_EMPTY), 3)),
        rng.normal(size=(len(WITH_EMPTY), 3)),
        np.eye(3, 2),
    )


@pytest.mark.sweep
def test_strided_input(rng, device):
    x, rows, table = (rd.asarray(np.repeat(own, 2, 0), device=device) for own in _arrays(rng))
    check(
        summary,
        *ragged(WITH_EMPTY, x[::-2, ::-1], device=device),
        rows[::2],
        table=table.T[:, ::2].T,
    )


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        lambda x: x.astype(">f8"),
        np.ndarray.tolist,
        lambda x: np.broadcast_to(x[:1], x.shape),
    ],
    ids=["fortran", "byte-swapped", "list", "broadcast"],
)
def test_other_layouts(convert, rng):
    x, rows, table = map(convert, _arrays(rng))
    check(summary, rd.Ragged(x, rd.Segments.from_lengths(WITH_EMPTY)), rows, table=table)


@pytest.mark.sweep
def test_segments_from_offsets_and_unsorted_ids(rng, device):
    x, rows, table = (rd.asarray(own, device=device) for own in _arrays(rng))
    offsets = rd.asarray(np.cumsum([0, *WITH_EMPTY]), device=device)
    check(summary, rd.Ragged(x, rd.Segments.from_offsets(offsets)), rows, table=table)
    ids = rng.integers(1, len(rows), len(x))
    shuffled = rd.Ragged(x, rd.Segments.from_ids(rd.asarray(ids, device=device), len(rows)))
    _, firsts, _ = check(summary, shuffled, rows, table=table)
    np.testing.assert_array_equal(host(firsts[2]), host(x)[ids == 2, 0] + 1)


@pytest.mark.parametrize("lengths", [[], [0], [0, 0, 0]], ids=str)
def test_no_groups_and_no_rows(lengths, device):
    (x,) = ragged(lengths, np.zeros((0, 3)), device=device)
    fixed, same, counted = check(summary, x, np.ones((len(lengths), 3)), table=np.eye(3, 2))
    assert (fixed.shape, same.values.shape, counted.values.shape) == (
        (len(lengths), 2),
        (0,),
        (0, 3),
    )


def test_only_arrays(rng):
    check(
        lambda a, b, c: a[b] * c, rng.normal(size=(50, 4)), rng.integers(-4, 4, 50), np.array(2.0)
    )
    check(lambda a: (a.sum(), a), np.zeros((5, 0)))


@pytest.mark.sweep
def test_a_shared_ragged(rng, device):
    def f(own, *, graph):
        total = 0
        for j in own:
            total += np.isin(graph[j], own).sum()
        sizes = sum(len(row) for row in graph)
        return (
            total,
            graph[-1],
            graph.lengths[own],
            graph.values[graph.offsets[1]],
            len(graph),
            sizes,
        )

    (graph,) = ragged(WITH_EMPTY, rng.integers(0, len(WITH_EMPTY), sum(WITH_EMPTY)), device=device)
    check(f, graph, graph=graph)


def test_strings_none_and_functions():
    @rd.per_segment
    def f(x, how, weights=None, *, squared=False, dtype=float, then=abs, axes=(0,)):
        x = x if weights is None else x * weights
        x = x**2 if squared else x
        return then(x.sum(axes) if how == "sum" else x.mean(axes)).astype(dtype)

    (x,) = ragged([2, 3], np.arange(10.0).reshape(5, 2))
    check(f, x, "sum")
    check(f, x, "mean", x, squared=True, dtype=np.dtype("f4"), then=np.sqrt, axes=(0, 1))
    check(f, x, how="sum", weights=np.array([1, 2]))


def test_numbers_lengths_and_counts_do_not_compile_again(compilations):
    @rd.per_segment
    def f(x, k, *, scale, flag, table):
        total = 0
        for nth in range(k):
            total += nth
        return np.sort(x)[:k] * scale, np.ones(k).sum() + total + flag, table[len(x)], x[:k].sum()

    for k, lengths in [(1, [1, 2]), (0, [3]), (7, [9, 0, 4])]:
        (x,) = ragged(lengths, np.arange(sum(lengths), dtype="f4"))
        check(f, x, k, scale=k / 3, flag=np.uint8(k), table=np.arange(k + 10))
    assert len(compilations) == 1


def test_a_number_that_sets_a_fixed_shape_is_compiled_in(compilations):
    f = rd.per_segment(lambda x, *, k, s: np.bincount(x, minlength=k)[:k] * s)
    (x,) = ragged([2, 3], np.arange(5))
    for k, s in [(3, 1), (6, 2), (3, 3)]:
        assert check(f, x, k=k, s=s).shape == (2, k)
    assert len(compilations) == 2


def test_a_result_can_have_the_length_of_a_shared_array():
    f = rd.per_segment(lambda x, *, centres: abs(x[:, None] - centres).sum(axis=0))
    for count in (3, 1, 0, 5):
        assert check(f, *ragged([2, 3], np.arange(5)), centres=np.ones(count)).shape == (2, count)


def test_an_axis_can_be_a_number_argument():
    f = rd.per_segment(lambda x, axis: (x.sum(axis), x.cumsum(axis), np.round(x, axis)))
    for axis in (0, 1):
        check(f, np.arange(12).reshape(2, 2, 3) / 7, axis)


def test_numpy_scalars_keep_their_dtype():
    f = rd.per_segment(lambda x, s: x * s)
    for s in (2, 0.1, True, np.float64(0.1), np.float16(0.1), np.uint64(2**63 + 1), np.True_):
        check(f, np.ones(2, np.float32), s)


def test_changed_globals_are_seen(compilations):
    table, options, settings = np.arange(3.0), {"scale": [2, 3]}, types.SimpleNamespace(shift=1)
    source = (
        "def f(x): return x * options['scale'][0] + (2 * table).sum() + settings.shift + g(LIMIT)"
    )
    f = rd.per_segment(
        function_of(source, table=table, options=options, settings=settings, g=abs, LIMIT=1)
    )
    x = np.arange(3)
    check(f, x)
    table[0] = 9
    check(f, x)
    assert len(compilations) == 1
    scope = f.py_func.__globals__
    for change in [
        lambda: options["scale"].insert(0, 5),
        lambda: options.update(scale=(0.5,)),
        lambda: setattr(settings, "shift", 4),
        lambda: scope.update(LIMIT=2.5),
        lambda: scope.update(g=lambda a: -a),
        lambda: scope.update(table=np.ones((2, 2), np.int8)),
    ]:
        change()
        check(f, x)


def test_a_method_sees_its_changed_object(compilations):
    class Model:
        def scaled(self, x):
            return x * self.scale

    model, f = Model(), rd.per_segment(lambda x: model.scaled(x))
    for model.scale in (2, 2, 3):
        check(f, np.arange(3))
    assert len(compilations) == 2


def test_changed_closure_values_and_arrays_in_containers_are_seen():
    scale, layers = 2, [(np.ones(2), 1)]

    @rd.per_segment
    def f(x, default=layers):
        for weights, bias in layers:
            x = (weights * 2).sum() * x + bias
        return x * scale + (-default[0][0]).sum()

    check(f, np.arange(3))
    layers[0][0][:] = 5
    check(f, np.arange(3))
    scale = 3
    check(f, np.arange(3))


@pytest.mark.parametrize(
    ("args", "shared", "error", "message"),
    [
        (
            (np.ones(2), np.ones(3)),
            {},
            ValueError,
            "argument 1 has 3 groups, but an earlier one has 2",
        ),
        ((1, 2), {}, TypeError, "at least one positional"),
        ((), {"x": np.ones(2), "y": 1}, TypeError, "at least one positional"),
        ((np.ones(2),), {}, TypeError, "missing a required argument: 'y'"),
        ((np.ones(2), 1), {"z": 1}, TypeError, "unexpected keyword"),
        ((np.ones(2),), {"y": {"a": 1}}, TypeError, "cannot use the argument y as an array"),
        (([[1], [1, 2]], 1), {}, ValueError, "rd.Ragged.from_list"),
        ((np.ones(2, complex), 1), {}, rd.KernelError, "real numbers"),
        ((np.ones(2), 1j), {}, rd.KernelError, "real numbers"),
    ],
)
def test_bad_arguments(args, shared, error, message):
    with pytest.raises(error, match=message):
        rd.per_segment(lambda x, y: x + y)(*args, **shared)


def test_arguments_on_two_devices(one_gpu):
    with pytest.raises(ValueError, match="move them with to_device"):
        rd.per_segment(lambda x, y: x + y)(rd.ones(2, device="cpu"), rd.ones(2, device=one_gpu))
