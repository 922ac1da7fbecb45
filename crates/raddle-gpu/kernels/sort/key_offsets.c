// For each number from 0 to `count`, where it starts or would start in sorted keys.

ARGS

ENTRY(key_offsets) {
    const Args a = ARGUMENTS;
    const Index key = element(0);
    if (key <= a.count) list_set(a.bounds, key, count_below(a.keys, a.size, key));
}
