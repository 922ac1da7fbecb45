// Finds the position at which each query would be inserted among `len` sorted elements: before any
// equal ones, or after them if `after_equal`. Each work-item does one binary search.

ARGS

ENTRY(search_sorted) {
    const Args a = ARGUMENTS;
    if (element_index(0) >= a.size) return;
    const u64 wanted = key_at(a.queries, element_index(0), false);
    Index low = 0, len = a.len;
    while (len > 0) {
        const Index step = len / 2;
        const u64 key = key_at(a.sorted, low + step, false);
        const bool is_before = a.after_equal ? key <= wanted : key < wanted;
        low += is_before ? step + 1 : 0;
        len = is_before ? len - step - 1 : step;
    }
    list_set(a.out, element_index(0), low);
}
