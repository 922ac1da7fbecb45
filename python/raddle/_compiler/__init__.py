"""The compiler of Python kernels.

    frontend/   lowers a Python function to the intermediate representation (IR)
    ir/         defines the IR, with its printer, verifier and analyses
    passes/     rewrites the IR
    cpu/        writes the IR as LLVM's vector code, and loads the machine code
    gpu/        writes the IR as C for CUDA and OpenCL

Of the other folders, each folder imports only ``ir``. ``kernel`` and ``vectorize`` are the
decorators. ``variant`` runs the stages for one signature and hands the result to the launcher in
Rust, and ``pipeline`` lists the passes. Importing raddle loads only the decorators and the
intrinsics; the rest loads at the first compilation.
"""
