// Estimates the spread and the median of each node's points along each axis, from a sample. A work-item
// takes one axis of one node. A poor estimate only makes a search slower.

ARGS

#define SAMPLES 16

// Low occupancy: the sample stays in registers, and the nodes are few.
ENTRY_FITTING(measure_spreads, 512) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), node = quotient(id, a.dimensions);
    const Index axis = id - node * a.dimensions.len, start = node * a.node_len;
    if (start >= a.size) return;
    const u32 len = (u32)index_min(a.node_len, a.size - start);
    Real low = INFINITY, high = -INFINITY, sample[SAMPLES];
    EACH(nth, SAMPLES) {
        // Steps of the golden ratio cover the node evenly, and match the period of no lattice.
        const Index row = row_in(a.order, start + mul_high_u32(nth * 0x9e3779b9u, len));
        const Real x = ((GLOBAL const Real*)a.points)[row * a.dimensions.len + axis];
        sample[nth] = x;
        low = fmin(low, x);
        high = fmax(high, x);
    }
    ((GLOBAL Real*)a.spreads)[id] = high - low;
    Real median = low;
    EACH(nth, SAMPLES) {
        int below = 0;
        EACH(other, SAMPLES) below += sample[other] < sample[nth];
        if (below <= SAMPLES / 2) median = fmax(median, sample[nth]);
    }
    ((GLOBAL Real*)a.medians)[id] = median;
}
