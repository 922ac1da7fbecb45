"""Runs programs of the array IR on a GPU.

A *team* of up to 32 work-items runs each group, with one lane of every vector in each work-item. A
long group is cut into *pieces*, which many teams share. A group's bits depend only on the program,
the device and the group itself.

    executable  chooses the kernels for a batch, and runs them
    teams       chooses the size of a team
    pieces      turns a program into the programs that run its long groups
    indices     makes a program read its checked indices without a copy
    proofs      finds the checks that cannot fail
    launch      launches one kernel, with its scratch memory, and finds the first failed check
    verdict     learns with one wait whether any check of several launches has failed
"""
