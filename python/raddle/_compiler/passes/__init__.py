"""The passes. Each takes a kernel's IR and changes it in place; ``pipeline`` lists their order.

``ownership`` (with ``polynomials``) decides which updates need atomics. ``intervals`` removes the
checks that cannot fail. ``expansion`` rewrites operations that the back ends lack,
``simplification`` removes dead code, and ``barriers`` rejects barriers in divergent code.

The rest serve the CPU. ``interior`` and ``loop_versions`` duplicate code to move checks out of it,
with the analysis in ``spans``. ``promotion`` keeps elements in variables during a loop, and
``invariant_loads`` moves other loads out of loops. ``redundancy`` (with ``counter_bounds``) reuses
values. ``magnitudes`` avoids calls of ``hypot``, ``speculation`` replaces branches with selections,
``grid_stride`` turns a loop's iterations into work-items, and ``appends`` batches atomic appends.
"""
