"""Prints the registers, spills and occupancy on sm_90 of each kernel that a Python program runs.

Usage: python tests/cuda_standin/ptxas_report.py -c CODE | -m MODULE | SCRIPT

The program's default device is the stand-in. The exit status is 1 if a kernel has a fault.
"""

import dataclasses
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

# The limits of one multiprocessor of sm_90, and the units in which it hands them out.
WARP_SIZE, MAX_WARPS, MAX_BLOCKS = 32, 64, 32
PARTITIONS, PARTITION_REGISTERS, REGISTER_UNIT = 4, 16384, 256
SHARED_BYTES, RESERVED_SHARED_BYTES, SHARED_UNIT = 228 << 10, 1024, 128
LEAST_OCCUPANCY = 0.5


def _round_up(count, unit):
    return -(-count // unit) * unit


def occupancy(registers, shared_bytes, threads):
    """The share of a multiprocessor's warps that blocks with these needs can fill."""
    warps = _round_up(threads, WARP_SIZE) // WARP_SIZE
    warp_registers = _round_up(registers * WARP_SIZE, REGISTER_UNIT)
    blocks = min(
        MAX_BLOCKS,
        MAX_WARPS // warps,
        PARTITION_REGISTERS // warp_registers * PARTITIONS // warps,
        SHARED_BYTES // _round_up(shared_bytes + RESERVED_SHARED_BYTES, SHARED_UNIT),
    )
    return blocks * warps / MAX_WARPS


@dataclasses.dataclass
class KernelReport:
    """What ptxas says of one compiled form of a kernel, at one shape of launch."""

    name: str
    threads: int
    registers: int
    shared_bytes: int
    stack_bytes: int
    spilled_bytes: int
    source: str = dataclasses.field(repr=False)
    # CUDA's sin, cos and tan keep an array on the stack, which only huge arguments use.
    has_trigonometry: bool
    file_stem: str

    @property
    def is_hot(self):
        """Whether the kernel is specialized or generated. General kernels serve small calls."""
        return "#define SPECIALIZED 0\n" not in self.source

    @property
    def occupancy(self):
        return occupancy(self.registers, self.shared_bytes, self.threads)

    def _has_reason(self, topic):
        return re.search(rf"// {topic}: \w", self.source)

    @property
    def faults(self):
        may_use_stack = self.has_trigonometry or self._has_reason("Stack array")
        is_sparse = self.occupancy < LEAST_OCCUPANCY
        found = {
            "spills": self.is_hot and self.spilled_bytes,
            "stack": self.is_hot and self.stack_bytes and not may_use_stack,
            "low occupancy": is_sparse and not self._has_reason("Low occupancy"),
        }
        return [fault for fault, is_present in found.items() if is_present]


def _read_report(folder, launch):
    stem, name, threads, dynamic_bytes = launch.split()
    log, ptx, source = ((folder / f"{stem}.{kind}").read_text() for kind in ("log", "ptx", "cu"))
    # A kernel's part of the log also covers the functions that it calls.
    (log,) = (
        part for part in log.split("Compiling entry function ") if part.startswith(f"'{name}'")
    )

    def largest(pattern):
        return max(map(int, re.findall(pattern, log)), default=0)

    return KernelReport(
        name=name,
        threads=int(threads),
        registers=int(re.search(r"Used (\d+) registers", log)[1]),
        shared_bytes=largest(r"(\d+) bytes smem") + int(dynamic_bytes),
        stack_bytes=largest(r"(\d+) bytes stack frame"),
        spilled_bytes=largest(r"(\d+) bytes spill"),
        source=source,
        has_trigonometry="__cudart_i2opi" in ptx,
        file_stem=stem,
    )


def kernel_reports(arguments, environment):
    """Runs Python with these arguments in the stand-in's `environment`, and reports its kernels."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(os.environ.get("CUDA_STANDIN_REPORTS") or temporary).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "launches").write_text("")
        # An empty cache makes NVRTC compile every kernel.
        settings = {"CUDA_STANDIN_REPORTS": folder, "RADDLE_CACHE_DIR": temporary}
        settings |= {"CUDA_STANDIN_ARCHITECTURE": 90, "RADDLE_DEVICE": "cuda:0"}
        variables = {name: str(x) for name, x in (os.environ | environment | settings).items()}
        subprocess.run([sys.executable, *arguments], env=variables, check=True)
        launches = dict.fromkeys((folder / "launches").read_text().splitlines())
        return [_read_report(folder, launch) for launch in launches]


def table(reports):
    row = "{:24} {:8} {:>7} {:>9} {:>7} {:>6} {:>7} {:>9}  {:16}  {}".format
    titles = "kernel form threads registers shared stack spilled occupancy file faults"
    lines = [row(*titles.split())]
    for k in reports:
        form = "hot" if k.is_hot else "general"
        usage = (k.threads, k.registers, k.shared_bytes, k.stack_bytes, k.spilled_bytes)
        lines.append(
            row(k.name, form, *usage, f"{k.occupancy:.0%}", k.file_stem, ", ".join(k.faults))
        )
    return "\n".join(line.rstrip() for line in lines)


def main(arguments):
    import installation  # Found only when this file runs as a script.

    if not arguments:
        return __doc__
    if missing := installation.missing_requirement():
        return f"CUDA stand-in: needs {missing}"
    try:
        reports = kernel_reports(arguments, installation.environment())
    except subprocess.CalledProcessError as error:
        return error.returncode
    print(table(reports))
    return int(any(report.faults for report in reports))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
