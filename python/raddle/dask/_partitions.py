"""``Partitions``, a column that Dask holds in pieces, and the calls that make and compute one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

import dask
from dask.base import get_scheduler
from dask.delayed import Delayed
from dask.diagnostics import ProgressBar

import raddle as rd
from raddle._ragged.column import concat_rows
from raddle.dask._shipping import dumps, loads

_COLUMNS = (rd.Array, rd.Ragged, rd.Records)


class _Step:
    """A function with its shared arguments. It is one node of the graph, so a worker unpickles it,
    and compiles a ``per_segment`` function, only once."""

    def __init__(self, function: Callable[..., Any], shared: dict[str, Any]) -> None:
        self._call: Any = function, shared

    def apply(self, *pieces: Any) -> Any:
        function, shared = self._call
        return function(*pieces, **shared)

    def __getstate__(self) -> Any:
        return dumps(self._call)

    def __setstate__(self, state: Any) -> None:
        self._call = loads(*state)


def _join(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], tuple):
        return tuple(_join(list(own)) for own in zip(*pieces, strict=True))
    if not isinstance(pieces[0], _COLUMNS) or getattr(pieces[0], "ndim", 1) == 0:
        raise TypeError(
            f"Partitions: a partition is {pieces[0]!r}, which has no rows to join;"
            " compute the items of to_delayed() instead"
        )
    return concat_rows(pieces)


def _as_delayed(value: Any) -> Delayed:
    return value if isinstance(value, Delayed) else dask.delayed(value, traverse=False)


class Partitions:
    """The rows of an array, a ``Ragged`` or a ``Records``, in pieces that are computed on demand.

    Each piece is given as such a column, or as a ``dask.delayed`` call that returns one.
    """

    def __init__(self, pieces: Iterable[Any]) -> None:
        if isinstance(pieces, _COLUMNS):
            raise TypeError(f"Partitions: pass a list of pieces, not one {type(pieces).__name__}")
        self._pieces = [_as_delayed(piece) for piece in pieces]
        if not self._pieces:
            raise ValueError("Partitions: at least one piece is needed, though it may have no rows")

    @property
    def npartitions(self) -> int:
        """The number of pieces."""
        return len(self._pieces)

    def to_delayed(self) -> list[Delayed]:
        """The pieces, in order."""
        return list(self._pieces)

    def map(
        self, function: Callable[..., Any], /, *others: Partitions, **shared: Any
    ) -> Partitions:
        """Calls ``function(piece, *other_pieces, **shared)`` for each piece.

        The function is typically made by ``per_segment``, whose keywords all groups share.
        """
        if not callable(function):
            raise TypeError(f"Partitions.map: {function!r} is not a function")
        for other in others:
            if not isinstance(other, Partitions):
                raise TypeError(
                    f"Partitions.map: a positional argument is {type(other).__name__}, not"
                    " Partitions; pass a value that all pieces share by keyword"
                )
            if other.npartitions != self.npartitions:
                raise ValueError(
                    f"Partitions.map: the arguments have {self.npartitions} and"
                    f" {other.npartitions} pieces"
                )
        if lazy := [name for name, x in shared.items() if isinstance(x, Partitions | Delayed)]:
            raise TypeError(
                f"Partitions.map: {lazy[0]} has not been computed; compute it first, or pass"
                " Partitions by position"
            )
        step = _as_delayed(_Step(function, shared))
        name = getattr(function, "__name__", type(function).__name__).strip("<_>")
        call = dask.delayed(_Step.apply, name=name, pure=False)
        aligned = zip(self._pieces, *(other._pieces for other in others), strict=True)
        return Partitions(call(step, *pieces) for pieces in aligned)

    def __getitem__(self, key: str | list[str] | Partitions) -> Partitions:
        """Names choose fields, and ``Partitions`` of a mask select within each piece."""
        if isinstance(key, Partitions):
            return self.map(operator.getitem, key)
        names = key if isinstance(key, list) and key else [key]
        if not all(isinstance(name, str) for name in names):
            raise TypeError(
                f"Partitions: a key is a field, a list of fields or Partitions, not {key!r};"
                " use map to index each piece"
            )
        return self.map(operator.itemgetter(key))

    def __iter__(self) -> NoReturn:
        raise TypeError("Partitions is not iterable; use to_delayed() or compute()")

    def compute(self, *, progress: bool = False, **options: Any) -> Any:
        """Computes all pieces, and joins them in this process."""
        return compute(self, progress=progress, **options)[0]

    def __repr__(self) -> str:
        return f"Partitions(npartitions={self.npartitions})"


def compute(*results: Any, progress: bool = True, **options: Any) -> tuple[Any, ...]:
    """``dask.compute`` with a progress bar, on any scheduler. It also takes ``Partitions``.

    Results that are computed together share their work, so each row group is read once.
    """
    work = [x.to_delayed() if isinstance(x, Partitions) else x for x in results]
    values = _compute_with_progress(work, options) if progress else dask.compute(*work, **options)
    pairs = zip(results, values, strict=True)
    return tuple(_join(value) if isinstance(x, Partitions) else value for x, value in pairs)


def _compute_with_progress(work: list[Any], options: dict[str, Any]) -> Any:
    # The scheduler of a cluster is a method of its client.
    client = getattr(get_scheduler(scheduler=options.get("scheduler")), "__self__", None)
    if not hasattr(client, "gather"):
        with ProgressBar():
            return dask.compute(*work, **options)
    import distributed

    running = dask.persist(*work, **options)
    distributed.progress(running)
    return dask.compute(*running, **options)
