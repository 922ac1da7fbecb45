// Writes the sort key of each element of `values` to `keys`. Each work-item takes ITEMS elements.

ARGS

ENTRY(sort_keys) {
    const Args a = ARGUMENTS;
    u64 keys[ITEMS];
    EACH(item, ITEMS) keys[item] = key_at(a.values, index_min(element_index(item), a.size - 1), a.descending);
    EACH(item, ITEMS) if (element_index(item) < a.size) list_set(a.keys, element_index(item), keys[item]);
}
