"""Turns a Python function into the array IR, by interpreting its syntax tree on symbolic arrays.

tracing       declares the arguments, runs the function, and writes its results
statements    runs statements, and ``expressions`` evaluates expressions
control_flow  runs branches and loops on values that are known only at run time
merging       finds one type for a variable's values on several paths
outside       brings in globals, closure values and defaults, and ``calls`` calls the library
values        the symbolic array ``Tensor``, and the state of the interpretation
library/      NumPy's functions, on tensors
"""
