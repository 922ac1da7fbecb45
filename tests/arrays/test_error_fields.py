"""Exceptions carry the parts of their message as attributes, so that nothing has to parse it."""

import pickle

import numpy as np
import pytest
import raddle as rd


def raised(kind, call):
    with pytest.raises(kind) as caught:
        call()
    assert caught.type is kind
    return caught.value


def test_a_bad_index_gives_the_index_axis_and_size(device):
    x = rd.zeros((2, 3), device=device)
    for key in (-7, [0, -7]):
        error = raised(IndexError, lambda key=key: x[:, key])
        assert (error.operation, error.index, error.axis, error.size) == ("getitem", -7, 1, 3)
        assert str(error) == f"getitem: {error.detail}"
        assert not hasattr(error, "segment")


def test_a_group_without_a_result_gives_its_number(device):
    values, segments = rd.ones(3, device=device), rd.Segments.from_lengths([1, 2, 0])
    error = raised(ValueError, lambda: rd.segment_reduce(values, segments, "max"))
    assert (error.operation, error.segment) == ("segment_reduce", 2)


@pytest.mark.parametrize(
    ("kind", "operation", "call"),
    [
        (IndexError, "getitem", lambda: rd.ones(2)[5]),
        (np.exceptions.AxisError, "sum", lambda: rd.ones(2).sum(3)),
        (ValueError, "var", lambda: rd.ones(2).var(ddof=1, correction=1)),
        (ValueError, "bincount", lambda: rd.bincount([1], minlength=-1)),
        (TypeError, "len", lambda: len(rd.ones(()))),
        (TypeError, "zeros", lambda: rd.zeros("a")),
        (OverflowError, "setitem", lambda: rd.ones(2, rd.int8).__setitem__(0, 300)),
        (MemoryError, "empty", lambda: rd.empty(2**59)),
    ],
)
def test_the_operation_and_detail_survive_pickling(kind, operation, call):
    error = raised(kind, call)
    for each in (error, pickle.loads(pickle.dumps(error))):
        assert type(each) is kind
        assert each.operation == operation
        assert str(each) == f"{operation}: {error.detail}" == f"{operation}: {each.detail}"
        assert vars(each) == vars(error)


def test_an_error_is_chained_to_the_one_being_handled():
    def fail_while_handling():
        try:
            raise KeyError("first")
        except KeyError:
            rd.ones(2)[5]

    assert isinstance(raised(IndexError, fail_while_handling).__context__, KeyError)
