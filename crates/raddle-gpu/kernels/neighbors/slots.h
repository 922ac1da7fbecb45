// The order of the points while a tree is being built. A slot is a place in that order.

// A sort leaves positions within each node, and the next kernel applies them to the rows as it reads.
// An absent list stands for 0, 1, 2 and so on.
typedef struct {
    IntList rows, positions;
    Divisor sorted_len;
} SlotOrder;

DEVICE Index row_in(SlotOrder order, Index slot) {
    if (!order.positions.bytes) return slot;
    const Index start = quotient(slot, order.sorted_len) * order.sorted_len.len;
    return list_get_or_nth(order.rows, start + (Index)list_get(order.positions, slot));
}
