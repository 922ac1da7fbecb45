// For each key from 0 to `count`, writes the number of sorted `keys` below it, which is the offset
// at which that key's run starts. Each work-item does one binary search.

ARGS

ENTRY(key_offsets) {
    const Args a = ARGUMENTS;
    const Index key = element_index(0);
    if (key <= a.count) list_set(a.offsets, key, count_below(a.keys, a.size, key));
}
