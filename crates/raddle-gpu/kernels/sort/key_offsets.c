// For each key from 0 to `count`, writes the number of sorted `keys` below it, which is the offset
// at which that key's run starts. Each work-item does ITEMS binary searches in step, so that their
// loads overlap.

ARGS

ENTRY(key_offsets) {
    const Args a = ARGUMENTS;
    Index lows[ITEMS];
    EACH(item, ITEMS) lows[item] = 0;
    // Each answer is between its `low` and `low + len`.
    for (Index len = a.size; len > 0; len /= 2) {
        const Index step = len - len / 2;
        EACH(item, ITEMS) lows[item] += list_get(a.keys, lows[item] + step - 1) < (u64)element_index(item) ? step : 0;
    }
    EACH(item, ITEMS) if (element_index(item) <= a.count) list_set(a.offsets, element_index(item), lows[item]);
}
