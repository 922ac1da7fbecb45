"""The front end, which lowers a Python function to the IR. ``lower`` is the entry point.

``source`` finds the function's syntax tree, and ``def_use`` splits its names into variables.
``inlining``, ``statements``, ``ranges``, ``expressions`` and ``scope`` follow that tree. ``calls``
finds each called function in ``math_functions`` or ``work_items``. ``arithmetic``, ``conversions``,
``accesses`` and ``updates`` apply NumPy's rules to ``values``, and append statements to a
``builder``. ``library`` holds helpers that are written in the kernel language, ``captures`` records
the globals that a kernel reads, and ``extensions`` lets other modules add to the language.
"""
