"""Writes results into the docs: it replaces tables in benchmarks.md, and draws the charts."""

from benchmarks import headline
from benchmarks.harness import Measurement
from benchmarks.headline import INK, OURS, THEIRS

DOCS = headline.BENCHMARKS.parent


def markdown(rows: list[dict[str, str]]) -> str:
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def record(group: str, text: str) -> None:
    """Replaces a group's table in docs/benchmarks.md, and what the README shows of it."""
    headline.replace(headline.BENCHMARKS, group, text)
    headline.update(with_chart=group == "programs")


def draw(group: str, results: list[Measurement]) -> None:
    # Matplotlib takes a second to import, and only the charts need it.
    import matplotlib.figure

    figure = matplotlib.figure.Figure((8.5, 0.9 + 0.32 * len(results)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh(
        [own.name.replace("`", "") for own in results],
        [own.ratio for own in results],
        0.65,
        color=OURS,
    )
    axes.bar_label(
        bars,
        [f"{own.ratio:.1f}, {own.fastest_peer}" for own in results],
        padding=4,
        color=INK,
        fontsize=9,
    )
    axes.axvline(1, color=THEIRS, linewidth=1)
    axes.set(
        xlim=(0, 1.5 * max(own.ratio for own in results)),
        xlabel="the fastest peer's time over raddle's; 1 is a tie",
    )
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=9)
    axes.spines[["top", "right", "left"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "raddle"}):
        figure.savefig(DOCS / f"charts/{group}.svg", metadata={"Date": None, "Creator": None})
