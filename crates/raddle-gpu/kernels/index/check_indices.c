// Bounds-checks one index array, with ITEMS indices for each work-item. It has two optional
// outputs:
// - `is_bad` gets a bool for each index.
// - `flat_indices` gets each position times `axis.stride`, added to the earlier contents if
//   `accumulates`. After a launch for each index array, it holds flat indices: positions in the C
//   order of the indexed axes, as numpy.ravel_multi_index gives them.

ARGS

ENTRY(check_indices) {
    const Args a = ARGUMENTS;
    u64 indices[ITEMS];
    EACH(item, ITEMS) {
        indices[item] = load_index(a.axis, offsets_of(&a.layout, index_min(element_index(item), a.layout.size - 1)).of[0]);
    }
    bool any_failed = false;
    EACH(item, ITEMS) if (element_index(item) < a.layout.size) {
        const Index n = element_index(item);
        bool failed = false;
        const u64 flat = resolve_index(a.axis, indices[item], a.mode, &failed) * a.axis.stride;
        if (a.flat_indices.bytes) list_set(a.flat_indices, n, flat + (a.accumulates ? list_get(a.flat_indices, n) : 0));
        if (a.has_is_bad) a.is_bad[n] = failed;
        any_failed |= failed;
    }
    flag_bad_index(a.bad_index_flag, any_failed);
}
