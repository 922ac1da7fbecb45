"""`assert`, `raise` and `print` in compiled kernels."""

import collections
import io
import re

import numpy as np
import pytest
import raddle as rd

Pair = collections.namedtuple("Pair", "first second")


class RangeError(Exception):
    def __init__(self, index, *, value):
        super().__init__(index)
        self.value = value


def checked(value):
    if value == 6:
        raise NotImplementedError("six {is} not 100% done")
    return value


@rd.kernel
def fail_by_code(out, codes, x):
    i = rd.global_id(0)
    code = codes[i]
    assert code != 1
    assert code != 2, "two"
    assert code != 3, f"x is {x[i]:.2f}"
    assert code != 4, f"x[{i}] is {x[i]} in {code, x[i] > 0}, and {x[len(x) * (code != 4)]}"
    if code == 5:
        raise KeyError(i)
    elif code == 7:
        raise RangeError(i, value=x[i])
    elif code == 8:
        raise StopIteration
    out[i] = checked(code)


FAILURES = {
    1: (AssertionError, "assertion failed\n", "assert code != 1"),
    2: (AssertionError, "two\n", "assert code != 2"),
    3: (AssertionError, "x is nan\n", "assert code != 3"),
    4: (AssertionError, "x[70] is nan in (np.int8(4), np.False_), and 0.5\n", "4"),
    5: (KeyError, "70", "raise KeyError(i)"),
    6: (NotImplementedError, "six {is} not 100% done\n", "out[i] = checked(code)"),
    7: (RangeError, "70", "raise RangeError"),
    8: (StopIteration, "", "raise StopIteration"),
}


def test_assert_and_raise_reach_the_caller_with_the_line(device):
    x, codes = np.full(100, 0.5, np.float32), np.zeros(100, np.int8)
    x[70], out = np.nan, rd.ones(100, "int8", device=device)
    for code, (error, start, line) in FAILURES.items():
        codes[70] = code
        with pytest.raises(error) as caught:
            fail_by_code.forall(100)(out, codes, x)
        assert caught.type is error
        assert str(caught.value).startswith(start)
        text = "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])
        assert re.search(
            rf'test_debugging.py", line \d+, in fail_by_code\n.*{re.escape(line)}', text
        )
        if error is RangeError:
            assert caught.value.args == (70,)
            assert repr(caught.value.value) == "np.float32(nan)"
    fail_by_code.forall(100)(out, np.zeros(100, np.int8), x)
    assert not out.any()


def test_a_message_is_one_work_items_own_when_many_fail(device):
    count = 20_000
    out, x = rd.zeros(count, "int8", device=device), np.arange(count, dtype=np.float32)
    with pytest.raises(AssertionError, match=r"^x\[(\d+)\] is \1\.0 in") as caught:
        fail_by_code.forall(count)(out, np.full(count, 4, np.int8), x)
    assert device != "cpu" or str(caught.value).startswith("x[0]")


def test_the_others_do_not_wait_for_a_work_item_that_failed(device):
    @rd.kernel
    def count_down(x):
        left = rd.shared(1, rd.int64)
        if rd.local_id(0) == 0:
            left[0] = 5
        rd.barrier()
        while left[0] > 0:
            rd.barrier()
            if rd.local_id(0) == 0:
                assert left[0] != x[0], "the counter is stuck"
                left[0] -= 1
            rd.barrier()

    with pytest.raises(AssertionError, match="the counter is stuck"):
        count_down[3, 40](rd.asarray([2], device=device))


@rd.kernel
def show(x, small, wide, z, pair):
    i, j = rd.global_id(0), rd.global_id(1)
    total = 0
    for k in range(j):
        total += x[i, k]
    label = f"({i}, {j:02d})"
    print("odd" if j % 2 else f"half is {x[i, j] / 2}" if j else label, end=" ")
    print(label + ":", x[i, j], total, small[i], wide[i], i < j, x[i, j] > 1, i / 2, None)
    if j == 1:
        print(x[i], (i, x[i, 0], "a", 1.5), z[i], f"{x[i, j]:{i + 6}.2f}|{x[i, j]!r}", sep=" | ")
        print("no numbers", str(i), pair, x[:1, 1:], [i, x[i, 1]], end="; ")
        print("%3d" % i, "{}".format(j))  # noqa: UP031, UP032


def test_print_writes_what_python_does_in_the_order_of_the_work_items(device, capsys):
    x = np.array([[0.1, 2.5e-7, np.nan], [1e20, -0.0, 3]], np.float32)
    arguments = x, np.int8([-128, 7]), np.uint64([2**64 - 1, 5]), np.complex64([1 + 2j, -0.1j])
    arguments += (Pair(1, np.float16(0.1)),)
    show.interpret.forall(x.shape)(*arguments)
    expected = capsys.readouterr().out
    assert expected.startswith("(0, 00) (0, 00): 0.1 0 -128 18446744073709551615 False False 0.0")
    for _ in range(2):
        show.forall(x.shape)(rd.asarray(x, device=device), *arguments[1:])
        assert capsys.readouterr().out == expected


@rd.kernel
def count_aloud(x, first):
    i = rd.global_id(0)
    if i >= first:
        print(i)
        x[i] = 1


def test_print_is_shown_when_the_launch_raises(device, capsys):
    x = rd.zeros(5000, device=device)
    count_aloud.forall(5000)(x, 5000)
    count_aloud.forall(5000)(x, 0)
    assert capsys.readouterr().out.split() == [*map(str, range(5000))]
    with pytest.raises(IndexError):
        count_aloud.forall(5001)(x, 5000)
    assert capsys.readouterr().out == "5000\n"


@pytest.mark.slow
def test_print_says_when_it_has_passed_its_limit(capsys):
    count_aloud.forall(10**6)(rd.zeros(10**6), 0)
    *lines, last = capsys.readouterr().out.splitlines()
    assert "more than 4 MiB" in last
    assert f"only {len(lines)} calls" in last
    assert len(lines) == 2**22 // 20
    assert [*map(int, lines)] == sorted(set(map(int, lines)))


def test_vectorize_prints_to_a_file_and_asserts():
    log = io.StringIO()

    @rd.vectorize
    def root(x):
        print("root of", x, file=log)
        assert x >= 0, x
        return x**0.5

    assert root(rd.asarray([4.0, 9.0])).tolist() == [2, 3]
    assert log.getvalue() == "root of 4.0\nroot of 9.0\n"
    with pytest.raises(AssertionError, match=r"^-1\.0"):
        root(rd.asarray([-1.0]))


@rd.kernel
def mistaken(x, how):
    if how == "format":
        print(f"{x[0]:d}")
    if how == "long":
        print(x)
    if how == "class":
        raise x[0]
    if how == "bare":
        raise  # noqa: PLE0704
    if how == "breakpoint":
        breakpoint()  # noqa: T100


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("format", "cannot be formatted: Unknown format code 'd'"),
        ("long", "at most 256"),
        ("class", "needs an exception class"),
        ("bare", "catches no exception"),
        ("breakpoint", "k.interpret"),
    ],
)
def test_mistakes_are_refused_before_the_launch(how, message):
    with pytest.raises(rd.KernelError, match=message):
        mistaken.forall(1)(rd.zeros(1000), how)
