"""One call of ``vjp``, with what its backward pass needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from raddle._api.creation import empty
from raddle._compiler.arrays.derivatives import execution
from raddle._compiler.arrays.derivatives.function import DifferentiableVariant, SourceKey, widened
from raddle._compiler.arrays.frontend.values import to_dtype, to_numpy
from raddle._compiler.arrays.signature import Source
from raddle._raddle import Array, Batch, _operand, asarray
from raddle._ragged import Ragged


class _Result(NamedTuple):
    """What ``backward`` checks a gradient against, without keeping the result alive."""

    nth: int
    shape: tuple[int, ...]
    # For a ragged result, a batch that has its segments.
    batch: Batch | None


class Recording:
    def __init__(self, variant: DifferentiableVariant, values: Sequence[Any], device: str) -> None:
        """``values`` has an array, a ``Batch`` or a constant for each argument."""
        self._variant, self._device, self._argument_count = variant, device, len(values)
        self._operands: dict[SourceKey, Any] = {}
        # The dtype of each argument that gets a gradient, and its segments if it has any.
        self._floats: dict[int, tuple[Any, Any]] = {}
        for source, nth in variant.sources:
            if source in (Source.OFFSETS, Source.SHARED_OFFSETS):
                self._operands[source, nth] = values[nth].segments
            elif source is Source.ARGUMENT:
                self._operands[source, nth] = self._kept(nth, values[nth])
        self._operands |= variant.own_operands(self._operands.__getitem__, device)
        self._results: list[_Result] = []

    def _kept(self, nth: int, x: Any) -> Any:
        array, segments = (x.values, x.segments) if type(x) is Batch else (x, None)
        if type(array) is not Array:
            return x
        if to_dtype(array.dtype).is_float:
            self._floats[nth] = array.dtype, segments
        # The caller may change an argument before the backward pass, so that pass needs a copy.
        return widened(array, copy=True)

    def _inputs(self) -> list[Any]:
        return [self._operands[key] for key in self._variant.sources]

    def run(self) -> Any:
        traced, results = self._variant.traced, list[Any]()
        arrays = execution.run(self._variant.forward, self._inputs(), self._device)
        for nth, (output, array) in enumerate(zip(traced.outputs, arrays, strict=True)):
            result, batch = array.astype(to_numpy(output.dtype), copy=False), None
            if output.segments:
                segments = self._operands[output.segments]
                batch = Batch(empty((len(result), 0), device=self._device), segments)
            results.append(Ragged(result, batch.segments) if batch else result)
            self._results.append(_Result(nth, result.shape, batch))
        return traced.assemble(results)

    def gradients(self, dy: Any) -> list[Any]:
        """Returns a gradient or None for each argument."""
        variant, outputs = self._variant, self._variant.forward.outputs
        received = {
            result.nth: _checked(result, x, outputs[result.nth].dtype.value, self._device)
            for result, x in _paired(variant.traced.assemble(self._results), dy, "dy")
            if x is not None and outputs[result.nth].dtype.is_float
        }
        wanted = [own is Source.ARGUMENT and nth in self._floats for own, nth in variant.sources]
        derivative = variant.forward.vjp(
            (*wanted,), tuple(x.nth in received for x in self._results)
        )
        arrays = execution.run(derivative, [*self._inputs(), *received.values()], self._device)
        found: list[Any] = [None] * self._argument_count
        for (nth, (dtype, segments)), array in zip(self._floats.items(), arrays, strict=True):
            gradient = array.astype(dtype, copy=False)
            found[nth] = gradient if segments is None else Ragged(gradient, segments)
        return found


def _paired(expected: Any, given: Any, path: str) -> Iterator[tuple[_Result, Any]]:
    """Pairs each result with its gradient. None stands for a gradient of zeros."""
    if isinstance(expected, _Result):
        yield expected, given
    elif isinstance(expected, dict):
        if given is not None and (not isinstance(given, dict) or given.keys() != expected.keys()):
            raise TypeError(f"backward: {path} must be a dict with the keys {list(expected)}")
        for key, own in expected.items():
            yield from _paired(own, given and given[key], f"{path}[{key!r}]")
    else:
        if given is not None and (
            not isinstance(given, tuple | list) or len(given) != len(expected)
        ):
            raise TypeError(
                f"backward: {path} must be a tuple of {len(expected)}, as the result is"
            )
        for nth, own in enumerate(expected):
            yield from _paired(own, given and given[nth], f"{path}[{nth}]")


def _checked(result: _Result, dy: Any, dtype: str, device: str) -> Array:
    if isinstance(dy, Ragged):
        if result.batch is None:
            raise TypeError("backward: dy is a Ragged, but the result is an array")
        result.batch.check_same_lengths(dy.to_device(device)._batch)
        dy = dy.values
    gradient = _operand(dy, device)
    if gradient.shape != result.shape:
        raise ValueError(
            f"backward: dy has shape {gradient.shape}, but the result has shape {result.shape}"
        )
    if gradient.dtype.kind == "c":
        raise TypeError(f"backward: dy is {gradient.dtype}, but the result is real")
    return asarray(gradient, dtype, device, order="C")
