"""Turns the array IR into loops.

Most arrays never exist: the loop that needs an element computes it on the spot. The choices depend
on the program and the lengths of shared arguments, but not on strides or on other groups, so a
group's bits never vary. The processor matters only where the arithmetic is exact.

    storage      decides which arrays are stored, and when one may be changed in place; with
                 ``short_circuits``, also which operands of ``&`` and ``|`` may be skipped
    regions      writes a loop nest for each stored array, and the branches and loops around them
    elements     computes any element of any array, with ``reductions`` and ``prefetching``
    nests        writes the loops over a shape, and chooses the axis to vectorize
    buffers      lays arrays out in memory, and loads and stores their elements
    writer       collects statements of the loop IR, and estimates their cost
    team_writer  does the same where the lanes of a vector are the work-items of a GPU
"""
