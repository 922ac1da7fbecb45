"""Builds kernels from source text, for tests that try many different kernel bodies."""

import runpy
import textwrap

import raddle as rd

HEADER = "import math\nimport numpy as np\nimport raddle as rd\n"


def kernel_of(folder, body, after="", **options):
    """Writes `def k(out, x):` with this body to a file, and returns the function as a kernel.

    The body starts on line 5 of the file. `after` is more code to put after the function.
    """
    path = folder / f"kernel{len(list(folder.iterdir()))}.py"
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    path.write_text(f"{HEADER}def k(out, x):\n{body}\n{after}\n")
    return rd.kernel(runpy.run_path(str(path), run_name="kernels")["k"], **options)
