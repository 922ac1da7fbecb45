"""Runs a kernel as plain Python, for ``k.interpret``.

``launching`` walks the grid, ``arguments`` presents the arguments as NumPy arrays, ``scheduling``
lets the work-items of a group take turns, and ``folds`` computes ``rd.group``'s functions.
"""

from raddle._compiler.interpreter.launching import Interpreter

__all__ = ["Interpreter"]
