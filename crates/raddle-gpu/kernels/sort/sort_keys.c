// The key of each element.

ARGS

ENTRY(sort_keys) {
    const Args a = ARGUMENTS;
    u64 keys[ITEMS];
    EACH(item, ITEMS) keys[item] = key_at(a.values, least(element(item), a.size - 1), a.descending);
    EACH(item, ITEMS) if (element(item) < a.size) list_set(a.keys, element(item), keys[item]);
}
