"""The classes of ``numba.cuda.cudadrv`` that programs name in annotations and handlers."""
