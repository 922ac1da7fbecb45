"""The text of the report, which is meant to be pasted into a public bug tracker."""

import contextlib
import getpass
import os
import platform
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from importlib import metadata

import raddle as rd
from raddle._check.passes import PASSES, DeviceReport, Failure

_PACKAGES = ("numpy", "llvmlite", "ml_dtypes", "torch")
_WIDTH, _MOST_NAMES = 100, 8


def anonymized(text: str) -> str:
    """Removes the user's name, and the folders from each absolute path."""
    if len(home := os.path.expanduser("~").rstrip("/")) > 1:
        text = re.sub(rf"{re.escape(home)}\b", "/HOME", text)
    text = re.sub(r"""(?<![\w.>)\]/])/(?:[^\s/"':]+/)+""", ".../", text)
    with contextlib.suppress(KeyError, OSError):
        text = re.sub(rf"(?<!\w){re.escape(getpass.getuser())}(?!\w)", "USER", text)
    return text


def _versions() -> Iterator[str]:
    yield f"raddle {rd.__version__}"
    yield f"Python {platform.python_version()}"
    for package in _PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            yield f"{package} {metadata.version(package)}"


def heading() -> str:
    lines = [", ".join(_versions()), platform.platform()]
    settings = [f"{k}={v}" for k, v in sorted(os.environ.items()) if k.startswith("RADDLE_")]
    # The folder of the cache says nothing about a failure, and may name the user.
    settings = [setting for setting in settings if not setting.startswith("RADDLE_CACHE_DIR=")]
    return "\n".join(lines + [anonymized(" ".join(settings))] * bool(settings))


def _wrapped(text: str, indent: int) -> str:
    first, rest = " " * indent, " " * (indent + 2)
    return textwrap.fill(
        text, _WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
    )


def failure_lines(failure: Failure) -> Iterator[str]:
    yield f"  FAILED {failure.name}"
    for problem in map(anonymized, failure.problems):
        yield textwrap.indent(problem, " " * 4) if "\n" in problem else _wrapped(problem, 4)
    if failure.inputs:
        yield _wrapped(f"Inputs: {'; '.join(failure.inputs)}.", 4)
    if failure.output:
        yield "    The process printed:\n" + textwrap.indent(anonymized(failure.output), " " * 6)


def _counts(report: DeviceReport) -> str:
    skipped = sum(map(len, report.skipped.values()))
    return f"{len(report.passed)} passed, {len(report.failures)} failed, {skipped} skipped"


def _listed(names: list[str]) -> str:
    """Names a few cases in full. For more, counts the cases of each pass."""
    if len(names) <= _MOST_NAMES:
        return ", ".join(names)
    counts = Counter(name.split("/")[0] for name in names)
    return "; ".join(f"{counts[x.name]} of {x.summary}" for x in PASSES if counts[x.name])


def section(report: DeviceReport) -> str:
    lines = [f"{report.device}: {_counts(report)}"]
    if report.description:
        lines.append(_wrapped(report.description, 2))
    for failure in report.failures:
        lines += failure_lines(failure)
    for reason, names in report.skipped.items():
        lines.append(_wrapped(f"Skipped because {reason}: {_listed(names)}.", 2))
    return "\n".join(lines)
