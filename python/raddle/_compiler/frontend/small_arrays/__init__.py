"""Arrays as values in a kernel, such as ``pos[i] - pos[j]``.

NumPy's rules are not repeated here. The front end of ``per_segment`` turns each operation into the
array IR, and this package writes that IR as the scalar statements of one work-item.

values      ``SmallArray``, and the three places where its elements can be
storing     allocates arrays, loops over them, and stores one into another
evaluation  writes nodes of the array IR as statements
tracing     runs one operation in the front end of ``per_segment``
operations  the operators, calls, indexing and assignments of arrays
variables   what a variable holds if it is assigned several arrays
sharing     refuses a kernel that could tell such a copy from NumPy's view
"""

from raddle._compiler.frontend.small_arrays.storing import as_numbers, from_numbers
from raddle._compiler.frontend.small_arrays.values import SmallArray, is_array

__all__ = ["SmallArray", "as_numbers", "from_numbers", "is_array"]
