"""Kernels from text, for tests that vary their source."""

import runpy
import textwrap

import raddle as rd

HEADER = "import math\nimport numpy as np\nimport raddle as rd\n"


def kernel_of(folder, body, after="", **options):
    """Makes a kernel `k(out, x)` of a body, in a file whose line 5 is the body's first."""
    path = folder / f"kernel{len(list(folder.iterdir()))}.py"
    body = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    path.write_text(f"{HEADER}def k(out, x):\n{body}\n{after}\n")
    return rd.kernel(runpy.run_path(str(path), run_name="kernels")["k"], **options)
