// Finds the position at which each query would be inserted in a sorted vector: before any equal
// elements, or after them if `after_equal`. If `out` holds bools, it gets whether the element at
// that position equals the query. Each work-item does one binary search, which covers only the
// query's bucket if the vector has buckets.

ARGS

ENTRY(search_sorted) {
    const Args a = ARGUMENTS;
    const Index query = element_index(0);
    if (query >= a.size) return;
    const KeyOrder order = a.sorted.key_order;
    const Key wanted = key_at(order, a.queries + query * size_of(order.dtype));
    Index low = 0, len = a.sorted.len;
    if (a.sorted.bucket_starts.bytes) {
        const Index bucket = bucket_of(buckets_of(&a.sorted), wanted);
        low = (Index)list_get(a.sorted.bucket_starts, bucket);
        len = (Index)list_get(a.sorted.bucket_starts, bucket + 1) - low;
    }
    while (len > 0) {
        const Index step = len / 2;
        const Key key = sorted_key(&a.sorted, low + step);
        const bool is_before = a.after_equal ? key <= wanted : key < wanted;
        low += is_before ? step + 1 : 0;
        len = is_before ? len - step - 1 : step;
    }
    if (a.out.dtype != BOOL) {
        ((GLOBAL i64*)a.out.at)[query] = low;
        return;
    }
    const KeyMap map = key_map(order);
    const bool is_nan = map.merges_equal && wanted == map.all;
    a.out.at[query] = low < a.sorted.len && !is_nan && sorted_key(&a.sorted, low) == wanted;
}
