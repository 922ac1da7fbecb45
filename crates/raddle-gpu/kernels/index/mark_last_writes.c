// Sets `is_last` for each position in `flat_indices`: whether it is its target's entry in
// `last_writes`.

ARGS

ENTRY(mark_last_writes) {
    const Args a = ARGUMENTS;
    Index last_writes[ITEMS];
    EACH(item, ITEMS) {
        const Index flat_index = (Index)list_get(a.flat_indices, index_min(element_index(item), a.count - 1));
        last_writes[item] = (Index)list_get(a.last_writes, flat_index);
    }
    EACH(item, ITEMS) if (element_index(item) < a.count) a.is_last[element_index(item)] = last_writes[item] == element_index(item);
}
