"""Times importing a library, compiling a kernel and running it once, in a new process."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAMS = {
    "raddle": """
import raddle as rd
@rd.kernel
def hypot(out, x):
    i = rd.global_id(0)
    out[i] = math.sqrt(x[i] ** 2 + 1)
hypot.forall(len(x))(out, x)
""",
    "Numba": """
import numba
@numba.njit(cache=True)
def hypot(out, x):
    for i in range(len(x)):
        out[i] = math.sqrt(x[i] ** 2 + 1)
hypot(out, x)
""",
}
BEFORE = (
    "import math, time, numpy as np\nout, x = np.ones((2, 1000))\nstarted = time.perf_counter()"
)
AFTER = "print(time.perf_counter() - started)\nassert np.allclose(out, 2**0.5)"


def cold_and_warm(program: str, bytecode: str) -> list[float]:
    """Returns the program's time with an empty kernel cache, and then with a filled one."""
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder, "first_launch.py")
        script.write_text(BEFORE + program + AFTER)
        # Let both libraries cache Python bytecode, as an installed package would.
        settings = {
            "RADDLE_CACHE_DIR": folder,
            "NUMBA_CACHE_DIR": folder,
            "PYTHONPYCACHEPREFIX": bytecode,
            "PYTHONDONTWRITEBYTECODE": "",
        }
        return [
            float(subprocess.check_output([sys.executable, script], env=os.environ | settings))
            for _ in range(2)
        ]


def table() -> list[dict[str, str]]:
    with tempfile.TemporaryDirectory() as bytecode:
        rounds = [
            [cold_and_warm(program, bytecode) for program in PROGRAMS.values()] for _ in range(5)
        ]
    rows = []
    for nth, label in enumerate(["cold", "warm"]):
        ours, theirs = (min(times[who][nth] for times in rounds) for who in range(2))
        rows.append(
            {
                "disk cache": label,
                "raddle": f"{ours * 1e3:.0f} ms",
                "Numba": f"{theirs * 1e3:.0f} ms",
                "ratio": f"{theirs / ours:.1f}",
            }
        )
    return rows
