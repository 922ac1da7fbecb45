"""The compiler of Python kernels. Only ``api``, ``vectorize`` and ``intrinsics`` load with raddle.

``source`` finds a function's syntax tree, and ``lower`` types it and inlines its calls, which gives
the ``ir``. ``flow`` finds what differs between work-items. Then ``llvm`` writes code for the CPU,
or ``c`` for GPUs, and ``build`` hands it to the launcher.
"""
