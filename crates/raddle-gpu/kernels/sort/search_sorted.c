// Finds the position at which each query would be inserted among `len` sorted elements: before any
// equal ones, or after them if `after_equal`. If `out` holds bools, it gets whether the element at
// that position equals the query. Each work-item does one binary search.

ARGS

DEVICE Key key_at(KeyMap map, GLOBAL const char* at, int dtype) {
    return key_of(map, (Key)load_word(at, size_of(dtype)).x);
}

ENTRY(search_sorted) {
    const Args a = ARGUMENTS;
    const Index query = element_index(0);
    if (query >= a.size) return;
    const int dtype = a.key_order.dtype;
    const KeyMap map = key_map(a.key_order);
    const Key wanted = key_at(map, a.queries + query * size_of(dtype), dtype);
    Index low = 0, len = a.len;
    while (len > 0) {
        const Index step = len / 2;
        const Key key = key_at(map, a.sorted + (low + step) * a.stride, dtype);
        const bool is_before = a.after_equal ? key <= wanted : key < wanted;
        low += is_before ? step + 1 : 0;
        len = is_before ? len - step - 1 : step;
    }
    if (a.out.dtype != BOOL) {
        ((GLOBAL i64*)a.out.at)[query] = low;
        return;
    }
    const bool is_nan = map.merges_equal && wanted == map.all;
    a.out.at[query] = low < a.len && !is_nan && key_at(map, a.sorted + low * a.stride, dtype) == wanted;
}
