// Copies points into records, in the order of their slots. A work-item writes one quad.

ARGS

ENTRY(gather_records) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), slot = quotient(id, a.planes), plane = id - slot * a.planes.len;
    if (slot >= a.records.size) return;
    const Index row = row_in(a.order, slot);
    Quad quad;
    EACH(lane, 4) {
        const Index axis = 4 * plane + lane - 1;
        quad.at[lane] = axis >= 0 && axis < a.dimensions ? ((GLOBAL const Real*)a.points)[row * a.dimensions + axis] : 0;
    }
    if (plane == 0) quad.at[0] = real_of_bits(row);
    *quad_at(a.records, plane, slot) = quad;
}
