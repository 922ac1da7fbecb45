"""The front end, which lowers a Python kernel to the IR. ``lower`` is the entry point.

Each of these packages uses only those below it:

syntax/        follows the syntax tree, and keeps the variables
functions/     calls, and the functions that the compiler knows
operations/    operators, indexing and iteration, for every kind of value
small_arrays/  arrays as values, through the front end of ``per_segment``
scalars/       NumPy's rules for single numbers and elements

All of them compute with ``values``, and append statements to a ``builder``. ``extensions`` lets
other modules add to the language.
"""
