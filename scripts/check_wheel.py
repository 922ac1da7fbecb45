"""Installs a wheel or an sdist into a new virtual environment, and checks that it runs there."""

import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"

if len(sys.argv) != 2:
    sys.exit(f"usage: check_wheel.py PACKAGE\n{__doc__}")
with tempfile.TemporaryDirectory() as folder:
    venv.create(folder, with_pip=True)
    scripts = [
        shutil.copy(EXAMPLES / name, folder) for name in ("similar_files.py", "tiled_sum.py")
    ]
    install = ["-m", "pip", "install", "--quiet", str(Path(sys.argv[1]).resolve())]
    check = ["-m", "raddle", "check", "cpu"]
    for arguments in [install, ["-m", "raddle"], check, *([script] for script in scripts)]:
        subprocess.run([Path(folder, "bin/python"), "-I", *arguments], cwd=folder, check=True)
