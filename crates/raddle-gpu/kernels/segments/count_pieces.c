// Counts the pieces of each long segment that `ids` lists. Each work-item takes one segment.

ARGS

ENTRY(count_pieces) {
    const Args a = ARGUMENTS;
    if (element_index(0) >= a.count) return;
    const Index segment = (Index)list_get(a.ids, element_index(0));
    const u64 len = list_get(a.offsets, segment + 1) - list_get(a.offsets, segment);
    list_set(a.pieces, element_index(0), (len + PIECE_ROWS - 1) / PIECE_ROWS);
}
