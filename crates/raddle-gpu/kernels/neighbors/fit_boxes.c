// Writes the bounding boxes of the `nodes` nodes just before `end_node`. A work-item takes one plane
// of one node. A leaf reads its points. Any other node reads the boxes of its descendants in the
// level that starts at `end_node`, so one launch covers several levels.

ARGS

// Low occupancy: float64 corners need more than 64 registers to keep several loads in flight.
ENTRY_FITTING(fit_boxes, IS_DOUBLE ? 512 : 1024) {
    const Args a = ARGUMENTS;
    const Index id = element_index(0), plane = quotient(id, a.nodes);
    if (plane >= a.tree.points.planes) return;
    const Index node = a.end_node - 1 - (id - plane * a.nodes.len);
    const bool is_leaf = node >> a.tree.depth != 0;
    Slots read = {0, a.tree.points.size};
    if (is_leaf) {
        read = slots_of(&a.tree, (u32)node, (int)a.tree.depth, read);
    } else {
        for (read.start = node, read.end = node + 1; read.start < a.end_node; read.end *= 2) read.start *= 2;
    }

    GLOBAL const Quad* const quads = quad_at(is_leaf ? a.tree.points : a.tree.corners, plane, 0);
    const Index step = is_leaf ? 1 : 2;
    Quad low = {{INFINITY, INFINITY, INFINITY, INFINITY}}, high = {{-INFINITY, -INFINITY, -INFINITY, -INFINITY}};
    u32 lowest_row = NO_ROW;
    for (Index nth = read.start; nth < read.end; nth++) {
        const Quad from = quads[nth * step], to = quads[nth * step + step - 1];
        EACH(lane, 4) {
            low.at[lane] = fmin(low.at[lane], from.at[lane]);
            high.at[lane] = fmax(high.at[lane], to.at[lane]);
        }
        lowest_row = row_of(from) < lowest_row ? row_of(from) : lowest_row;
    }
    if (plane == 0) low.at[0] = real_of_bits(lowest_row);
    *quad_at(a.tree.corners, plane, 2 * node) = low;
    *quad_at(a.tree.corners, plane, 2 * node + 1) = high;
}
