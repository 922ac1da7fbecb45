"""The benchmarks' jobs on a GPU, against PyTorch, Inductor, CuPy, JAX and Numba-CUDA.

- ``job``: what a job consists of. ``groups`` lists the modules that define jobs.
- ``libraries``: how each peer moves arrays, compiles and waits.
- ``race``: compares and times the contestants of one job, inside a worker process.
- ``schedule``: divides the time among the jobs, and replaces a worker that hangs or crashes.
- ``tables``: reports the results.

A job has the name and the sizes of the CPU's job. The programs and kernels are the CPU's own.
"""
