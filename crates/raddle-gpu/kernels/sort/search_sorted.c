// Finds the position at which each query would be inserted among `len` sorted elements: before any
// equal ones, or after them if `after_equal`. If `out` holds bools, it gets whether the element at
// that position equals the query. Each work-item does one binary search.

ARGS

DEVICE u64 sorted_key(TypedPointer sorted, Index stride, Index nth) {
    sorted.at += nth * stride;
    return key_at(sorted, 0, false);
}

ENTRY(search_sorted) {
    const Args a = ARGUMENTS;
    const Index query = element_index(0);
    if (query >= a.size) return;
    const u64 wanted = key_at(a.queries, query, false);
    Index low = 0, len = a.len;
    while (len > 0) {
        const Index step = len / 2;
        const u64 key = sorted_key(a.sorted, a.stride, low + step);
        const bool is_before = a.after_equal ? key <= wanted : key < wanted;
        low += is_before ? step + 1 : 0;
        len = is_before ? len - step - 1 : step;
    }
    if (a.out.dtype != BOOL) {
        ((GLOBAL i64*)a.out.at)[query] = low;
        return;
    }
    // Only a NaN has the same key in both directions, and it equals nothing.
    const bool is_nan = wanted == key_at(a.queries, query, true);
    a.out.at[query] = low < a.len && !is_nan && sorted_key(a.sorted, a.stride, low) == wanted;
}
