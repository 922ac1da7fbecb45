// Finds a leaf near each query, by descending to the nearer child. Once the queries are sorted by
// leaf, adjacent work-items of a search take much the same path.

ARGS

ENTRY(locate_queries) {
    const Args a = ARGUMENTS;
    const Index row = element_index(0);
    if (row >= a.queries.size) return;
    const Query query = query_at(a.queries, row);
    const Index cloud = segment_of(a.query_clouds, row);
    const Slots own = {segment_start(a.clouds, cloud), segment_start(a.clouds, cloud + 1)};
    u32 node = 1;
    for (int level = 1; level <= a.tree.depth; level++) {
        const Slots left = slots_of(&a.tree, 2 * node, level, own), right = slots_of(&a.tree, 2 * node + 1, level, own);
        const bool is_right_nearer = precedes(box_distances(&a.tree, 2 * node + 1, &query).nearest,
                                              box_distances(&a.tree, 2 * node, &query).nearest);
        node = 2 * node + (left.start >= left.end || (right.start < right.end && is_right_nearer));
    }
    list_set(a.leaves, row, node - (1u << a.tree.depth));
}
