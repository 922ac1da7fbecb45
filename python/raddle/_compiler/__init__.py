"""The compilers of Python kernels and of ``per_segment`` functions.

    reading/    finds a function's syntax tree, and records the globals that it uses
    frontend/   lowers a Python kernel to the intermediate representation (IR)
    ir/         defines the IR, with its printer, verifier and analyses
    passes/     rewrites the IR
    cpu/        writes the IR as LLVM's vector code, and loads the machine code
    gpu/        writes the IR as C for CUDA and OpenCL
    arrays/     lowers a ``per_segment`` function to the IR, through an IR of whole arrays
    interpreter/  runs a kernel as plain Python, for debugging

``kernel``, ``vectorize`` and ``per_segment`` are the decorators. For a kernel, ``variant`` runs the
stages for one signature and hands the result to the launcher in Rust, and ``pipeline`` lists the
passes. Importing raddle loads only the decorators and the intrinsics; the rest loads at the first
compilation.
"""
