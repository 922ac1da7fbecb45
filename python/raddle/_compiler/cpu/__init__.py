"""The CPU back end, which writes LLVM's IR. Each work-item is one lane of a SIMD batch.

``vectorization`` chooses the kernel's versions and their lanes, from the estimates of ``costs``.
``lane_axis`` applies its choice of the axis along which the lanes run.
``accumulation`` finds the arrays that can have private bins. ``emitter`` then writes the function,
with these parts:

    llvm_writer    single LLVM instructions, with ``wide_masks`` for vectors of bools
    context        the struct that the launcher passes, and the codes that the function returns
    inputs         the launch's arguments, and the ids of the work-items
    variables      the storage of each variable, as a scalar or as a vector
    masks          the execution mask, which says which lanes are active
    operations     arithmetic, with ``division`` and ``casts``, and calls of math functions
    indices        bounds checks, which the accesses of a row share
    memory         loads, stores and atomics, with ``prefetching`` and ``edge_accesses``
    control_flow   branches, loops and run-time checks, with ``lockstep`` and ``walks``
    append_buffer  the entries that wait to be appended to a shared list
    polling        the checks that let Ctrl-C stop a long loop
    barriers       suspending a batch at a barrier, and resuming it
    folds          the sums and extremes of ``rd.group``
    outlining      splitting a long function into several

``loop_emitter``, with ``vector_memory``, writes the loops of ``per_segment`` functions, whose
vectors are already explicit.

``jit`` compiles the text to machine code, and loads that code.
"""
