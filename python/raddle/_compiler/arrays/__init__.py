"""The compiler of ``per_segment`` functions, which are NumPy code for one group.

    frontend/     turns the Python function into the array IR
    ir/           defines the array IR, with its builder, printer and verifier
    passes/       simplifies the array IR
    lowering/     decides what to store and what to fuse, and writes loops in the loop IR
    derivatives/  differentiates the array IR, and runs the programs that result

``pipeline`` runs these stages, ``executable`` loads and launches one program, and ``variant`` holds
the programs for one signature.

The loop IR is the kernel IR with the vector statements of ``_compiler/ir/vectors.py``, and the
``loop_emitter`` of each back end translates it.
"""
