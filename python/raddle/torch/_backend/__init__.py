"""The back end of ``torch.compile``, which fuses the work on a graph's edges.

It rewrites the graph that Dynamo captures, before autograd, so every other node runs as it would in
eager mode. An *edge value* is a tensor with one row for each edge, and a *group* is the set of
edges that a scatter sends to one row. The *structure* is all that derives from integer inputs.

    entry          runs the stages below
    graphs         names a node's operation, and finds what aliases and changes each tensor
    normalization  removes in-place operations, and uses of a tensor only for its shape
    indexing       recognizes gathers and scatters
    products       multiplies a gathered table by a matrix before the gather
    regions        finds the edge work that ends in one scatter
    formulas       gives PyTorch's operations on the symbolic arrays of ``per_segment``
    fusion         replaces a region by one call, and runs it
    plans          sorts the edges by their group
    structure      computes the structure once, and again only when its inputs change
"""
