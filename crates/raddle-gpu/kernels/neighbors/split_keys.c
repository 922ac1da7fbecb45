// Writes the keys that sort each node along the axis of its widest spread, and the row in each slot.
//
// A key is the point's cloud, and then the leading `coordinate_bits` of a float: its offset from
// the node's median, over the spread. Keys thus keep their precision however far the node is
// from the origin or from other points. The padding sorts last, so each cloud keeps its own slots.

ARGS

ENTRY(split_keys) {
    const Args a = ARGUMENTS;
    const Index slot = element_index(0);
    if (slot >= a.slots) return;
    const Index row = row_in(a.order, slot);
    list_set(a.rows, slot, row);
    if (slot >= a.size) {
        list_set(a.keys, slot, ((u64)1 << a.key_bits) - 1);
        return;
    }
    const Index node = quotient(slot, a.node_len);
    GLOBAL const Real* const spreads = (GLOBAL const Real*)a.spreads + node * a.dimensions;
    Index axis = 0;
    for (Index other = 1; other < a.dimensions; other++) axis = spreads[other] > spreads[axis] ? other : axis;

    GLOBAL const Real* const column = (GLOBAL const Real*)a.points + axis;
    const Real offset = column[row * a.dimensions] - ((GLOBAL const Real*)a.medians)[node * a.dimensions + axis];
    const u32 bits = bits_of_f32((f32)(spreads[axis] > 0 ? offset / spreads[axis] : offset));
    const u32 ordered = bits >> 31 ? ~bits : bits | 0x80000000u;
    const u64 cloud = segment_of(a.clouds, slot);
    list_set(a.keys, slot, cloud << a.coordinate_bits | ordered >> (32 - a.coordinate_bits));
}
