"""`len`, iteration, `float`, `repr` and the other Python protocols of an array."""

import pytest
import raddle as rd


def test_python_protocols(device):
    x = rd.asarray([[1.5, 2.5], [3.5, 4.25]], device=device)
    assert (len(x), x.ndim, x.size, x.itemsize, x.nbytes) == (2, 2, 4, 8, 32)
    assert [row.tolist() for row in x] == [row.tolist() for row in reversed(x)][::-1] == x.tolist()
    last = x[1, 1]
    assert (float(last), int(last), complex(last), bool(last)) == (4.25, 4, 4.25, True)
    assert (round(last), round(last, 1), f"{last:.3f}", f"{last}") == (4, 4.2, "4.250", "4.25")
    assert (x.item(1), x.T.item(1), x.item(1, 0), last.item()) == (2.5, 3.5, 3.5, 4.25)
    assert "abc"[rd.asarray(2, "uint8", device)] == "c"
    assert 2.5 in x
    assert 2 not in x
    assert repr(x[0]) == "Array([1.5, 2.5], dtype=float64" + (
        ")" if device == "cpu" else f", device='{device}')"
    )
    assert str(x[0]) == "[1.5 2.5]"
    for call in (
        hash,
        float,
        int,
        round,
        lambda _: len(last),
        lambda _: iter(last),
        lambda _: "abc"[last],
    ):
        with pytest.raises(TypeError):
            call(x)
    for call in (bool, rd.Array.item):
        with pytest.raises(ValueError, match="4 elements"):
            call(x)
