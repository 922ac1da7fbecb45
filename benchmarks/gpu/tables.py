"""Reports a run on a GPU as Markdown."""

import math
import statistics
from collections.abc import Iterable, Iterator

from benchmarks.gpu.groups import GROUPS, NEED_NUMBA, SINGLE_CALLS
from benchmarks.gpu.job import INDUCTOR
from benchmarks.gpu.race import Result, Setup
from benchmarks.report import markdown

MEANINGLESS = (
    "This device is simulated on the CPU. The results are checked, but THE TIMES MEAN NOTHING."
)


def _number(value: float, form: str) -> str:
    return "" if math.isnan(value) else format(value, form)


def _ratio(result: Result, peer: str | None = None) -> float:
    """A peer's time over raddle's. The default is the fastest peer."""
    fastest = min(result.peers.values(), default=math.nan)
    theirs = result.peers.get(peer, math.nan) if peer else fastest
    return math.nan if result.failures else theirs / result.ours


def _cells(result: Result, setup: Setup) -> dict[str, str]:
    (job,) = (job for job in GROUPS[result.group].jobs if job.__name__ == result.name)
    peers = sorted(result.peers, key=result.peers.__getitem__)
    cells = {
        "job": str(job.__doc__),
        "scale": _number(result.scale, ".3g"),
        "raddle, ms": _number(result.ours * 1e3, ".3f"),
        "peers, ms": ", ".join(f"{peer} {result.peers[peer] * 1e3:.3f}" for peer in peers),
        "ratio": "FAILED" if result.failures else _number(_ratio(result), ".2f"),
    }
    if result.group in NEED_NUMBA:
        cells["over Inductor"] = _number(_ratio(result, INDUCTOR), ".2f")
    else:
        share = (result.moved_bytes or math.nan) / result.ours / setup.bandwidth
        cells["of copy bandwidth"] = _number(share, ".0%")
    cells["first two calls, s"] = _number(result.first_calls, ".2f")
    cells["peak MiB"] = _number(result.peak_bytes / 2**20, ".0f")
    return cells


def _mean(title: str, ratios: Iterable[float], goal: str = "") -> Iterator[str]:
    if known := [ratio for ratio in ratios if not math.isnan(ratio)]:
        mean = statistics.geometric_mean(known)
        yield f"{title}: geometric mean {mean:.2f} of {len(known)}, worst {min(known):.2f}.{goal}"


def _heading(device: str, setup: Setup) -> Iterator[str]:
    yield f"{device} is {setup.device_name}. A copy moves {setup.bandwidth / 1e9:.4g} GB/s."
    yield f"Peers on {setup.peers_device}: {', '.join(setup.versions) or 'none'}."
    yield from (f"- Not racing: {absence}" for absence in setup.absences)
    yield "A ratio is the fastest peer's time over raddle's. A scale multiplies the CPU job's size."


def paragraphs(device: str, setup: Setup, results: list[Result]) -> Iterator[str]:
    yield "\n".join(_heading(device, setup))
    for name, group in GROUPS.items():
        order = [job.__name__ for job in group.jobs]
        own = sorted((r for r in results if r.group == name), key=lambda r: order.index(r.name))
        if own:
            yield f"{name}\n\n{markdown([_cells(result, setup) for result in own])}"
            yield from _mean(name, map(_ratio, own))
        lines = [f"- FAILED {r.name}: {failure}" for r in own for failure in r.failures]
        lines += [f"- {r.name}: {note}" for r in own for note in r.notes]
        if lines:
            yield "\n".join(lines)
    singles = (_ratio(result) for result in results if result.group in SINGLE_CALLS)
    yield from _mean("All single calls", singles, " The goal is a mean of 1.3.")
    fused = (_ratio(result, INDUCTOR) for result in results if result.group in NEED_NUMBA)
    yield from _mean("Programs and gradients over Inductor", fused, " The goal is a mean of 2.")
    if setup.is_simulated:
        yield MEANINGLESS
    elif setup.peers_device == "cpu" != device:
        yield "The peers ran on the CPU, so the ratios compare devices, not libraries."
