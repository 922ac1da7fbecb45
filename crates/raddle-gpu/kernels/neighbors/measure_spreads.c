// Estimates how far each node's points spread along each axis, from a sample. A work-item takes one
// axis of one node. A poor estimate only makes a search slower.

ARGS

#define SAMPLES 16

ENTRY(measure_spreads) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), node = quotient(id, a.dimensions);
    const Index axis = id - node * a.dimensions.len, start = node * a.node_len;
    if (start >= a.size) return;
    const u32 len = (u32)index_min(a.node_len, a.size - start);
    Real low = INFINITY, high = -INFINITY;
    EACH(nth, SAMPLES) {
        // Steps of the golden ratio cover the node evenly, and match the period of no lattice.
        const Index row = row_in(a.order, start + mul_high_u32(nth * 0x9e3779b9u, len));
        const Real x = ((GLOBAL const Real*)a.points)[row * a.dimensions.len + axis];
        low = fmin(low, x);
        high = fmax(high, x);
    }
    ((GLOBAL Real*)a.spreads)[id] = high - low;
}
