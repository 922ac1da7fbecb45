// Makes the keys with which one sort orders lists of any length: the number of each pair's list, above
// the `row_bits` bits of its row.

ARGS

ENTRY(pair_keys) {
    const Args a = ARGUMENTS;
    const Index pair = element_index(0);
    if (pair >= a.pairs) return;
    const u64 row = list_get(a.rows, pair) & (((u64)1 << a.row_bits) - 1);
    list_set(a.keys, pair, (u64)segment_of(a.lists, pair) << a.row_bits | row);
}
