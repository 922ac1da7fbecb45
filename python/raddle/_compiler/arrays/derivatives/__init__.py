"""Differentiates ``per_segment`` functions, to any order.

A *computation* is a list of programs that maps whole arrays to whole arrays. Its programs may add
into any element of a result. Its vector-Jacobian product is another computation, which recomputes
the forward values that it needs, and so can be differentiated in turn.

    function       a function's computations for one signature, and the operands that they take
    recording      keeps the operands of one call of ``vjp``, for its backward pass
    computation    defines a computation, and its vector-Jacobian product
    preparation    turns a traced program into a computation
    reverse        differentiates one program, with its branches and loops
    elementwise    has the rules for elementwise operations, and ``rules`` those for other nodes
    sums           adds up the contributions to each gradient
    execution      runs a computation, and adds shared gradients in an order that never varies
    launches       compiles one program for the arrays that it uses
    transposition  turns a scatter into a second program, which sums the rows of each target
    inversions     groups rows by the index that they gather, and caches the result
"""
