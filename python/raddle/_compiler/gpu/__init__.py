"""The GPU back end, which writes the dialect of C that both CUDA and OpenCL compile.

``emitter`` writes the function and its control flow, ``expressions`` the operands and operations,
and ``accesses`` the loads, stores and atomics. The C calls the helpers in ``prelude.h``.
``specialization`` writes a second, faster form of a kernel for large launches.
``loop_emitter`` writes the loops of ``per_segment`` functions, which also use ``loop_prelude.h``.
"""
